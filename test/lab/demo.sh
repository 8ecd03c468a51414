#!/usr/bin/env bash
# What `./run demo` runs: inside a lab (demo.sh lab), or under `tribd --local` (demo.sh local).
set -euo pipefail
where=$1
jobs_started=0

# Runs a command as the four ranks of a fresh job.
on_all_ranks() {
    if [[ $where == lab ]]; then
        trib-lab each --no-stdin -- "$@"
        return
    fi
    local rank pid pids=()
    jobs_started=$((jobs_started + 1))
    for rank in 0 1 2 3; do
        TRIB_JOB=demo-$jobs_started TRIB_RANK=$rank TRIB_SIZE=4 "$@" &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do
        wait "$pid"
    done
}

echo "Four ranks each send the switch three numbers, and get the sums back:"
# shellcheck disable=SC2016 # expanded by each rank's shell
on_all_ranks bash -euo pipefail -c '
    mine="$((TRIB_RANK + 1)) $((10 * TRIB_RANK)) 0.25"
    sums=$(trib allreduce --op sum <<<"$mine" | xargs)
    echo "  rank $TRIB_RANK sent $mine and got $sums"
    [[ $sums == "10 60 1" ]]'

printf '\nA float32 allreduce at three sizes, with the results checked:\n'
on_all_ranks trib perf allreduce --sizes 8,64K,4M --iterations 20

printf '\nWhat the switch did (tribctl group show):\n'
tribctl group show
printf '\nWhat its ports carried (tribctl port show):\n'
tribctl port show
