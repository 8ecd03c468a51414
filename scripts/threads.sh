# shellcheck shell=bash
# Part of ./run: libtrib under ThreadSanitizer.

DEFAULT_SUITES+=(threads)

suite_threads() {
    say "building in build-threads/"
    CFLAGS=-g1 configure build-threads -Dtests=true -Dswitch=false -Db_sanitize=thread -Ddebug=false -Doptimization=0
    quietly ninja -C build-threads test/threads/test-churn
    python_tests build test/threads "$@"
}
