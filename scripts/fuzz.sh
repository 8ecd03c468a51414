# shellcheck shell=bash
# Part of ./run: the libFuzzer targets. FUZZ_SECONDS makes it a long run; see docs/robustness.md.

DEFAULT_SUITES+=(fuzz)

suite_fuzz() {
    need_packages clang libclang-rt-dev llvm
    say "building in build-fuzz/"
    # A short run would not earn back the time that optimizing takes.
    CC=clang CFLAGS='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all -gline-tables-only -Werror=incompatible-pointer-types' \
        configure build-fuzz -Dtests=true -Db_sanitize=address,undefined -Db_lundef=false -Ddebug=false -Doptimization=0
    quietly ninja -C build-fuzz fuzzers
    python_tests build-fuzz test/fuzz -n "$(nproc)" "$@"
}
