# shellcheck shell=bash
# Completion for trib, tribctl, tribd and trib-lab. The words come from each program's own --help.

# The first word of each entry in a help text's lists: verbs, nouns and operators.
_trib_entries() {
    sed -nE 's/^  ([a-z][a-z-]*) .*/\1/p'
}

_trib_options() {
    grep -E '^  -' | sed -E 's/^  //; s/  .*//' | grep -oE -- '--[a-z][a-z-]*'
}

# What the help calls the value of the option $1, and the rest of that line. Nothing if it takes none.
_trib_value() {
    [[ $1 =~ ^--?[a-z][a-z-]*$ ]] && sed -nE "s/^  (-[a-z], )?$1(, --[a-z-]+)? ([A-Z{].*)/\\3/p"
}

# The words that may follow the noun $1 of tribctl.
_trib_noun_verbs() {
    [[ $1 =~ ^[a-z]+$ ]] && sed -nE "s/^  $1 ([a-z]+) .*/\\1/p"
}

_trib_complete() {
    local program=$1 current=$2 previous=$3 help value words="" operands=() i
    help=$("$program" --help 2>/dev/null)
    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            declare -F _command_offset >/dev/null && _command_offset $((i + 1))
            return 0
        elif [[ ${COMP_WORDS[i]} != -* && -z $(_trib_value "${COMP_WORDS[i - 1]}" <<<"$help") ]]; then
            operands+=("${COMP_WORDS[i]}")
            if [[ ${#operands[@]} == 1 && ${program##*/} == trib?(-lab) ]]; then
                _trib_entries <<<"$help" | grep -qxF -- "${operands[0]}" || return 0
                help=$("$program" "${operands[0]}" --help 2>/dev/null)
            elif [[ ${#operands[@]} == 1 && ${program##*/} == tribctl ]]; then
                help+=$'\n'$("$program" "${operands[0]}" --help 2>/dev/null)
            fi
        fi
    done
    value=$(_trib_value "$previous" <<<"$help")
    if [[ -n $value ]]; then
        words=$(sed -nE 's/.*one of ([^(]*).*/\1/p; s/^\{([^}]*)\}.*/\1/p' <<<"$value" | tr , ' ')
    elif [[ $current == -* ]]; then
        words="$(_trib_options <<<"$help") --help $(grep -oe --version <<<"$help")"
    elif ((${#operands[@]} == 0)); then
        words=$(_trib_entries <<<"$help")
    elif ((${#operands[@]} == 1)) && [[ ${program##*/} == tribctl ]]; then
        words=$(_trib_noun_verbs "${operands[0]}" <<<"$help")
    elif ((${#operands[@]} == 1)); then
        words=$(_trib_entries <<<"$help")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current" | sort -u)
}

complete -o default -F _trib_complete trib tribctl tribd trib-lab
