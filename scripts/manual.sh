# shellcheck shell=bash
# Part of ./run: the examples and links of README.md and docs/.

DEFAULT_SUITES+=(manual)

suite_manual() {
    python_tests build test/manual "${SIDE_BY_SIDE[@]}" "$@"
}
