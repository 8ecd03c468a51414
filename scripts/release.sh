# shellcheck shell=bash
# Part of ./run: what earlier releases promised. See docs/compatibility.md.

DEFAULT_SUITES+=(release)

suite_release() {
    python_tests build test/release "$@"
}
