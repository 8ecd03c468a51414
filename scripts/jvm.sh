# shellcheck shell=bash
# Part of ./run: the jars under client/jvm, and their tests.

JVM_PACKAGES=(openjdk-17-jdk-headless maven)
JVM_OUTPUT=build-jvm
TOOL_PACKAGES+=("${JVM_PACKAGES[@]}")
DEFAULT_SUITES+=(jvm)
LINTERS+=(java)

# Builds the JNI library in a folder that meson has set up, and puts it where Maven looks.
build_jni() {
    local library=client/jvm/native/libtribjni.so
    # The folder may be older than the JDK.
    grep -q "$library" "$1/build.ninja" || quietly meson setup --reconfigure "$1" || return
    quietly ninja -C "$1" "$library" && mkdir -p $JVM_OUTPUT/native &&
        strip --strip-debug -o $JVM_OUTPUT/native/libtribjni.so "$1/$library"
}

# Starting Maven takes seconds, so a stamp lists the arguments that these very sources were built with.
run_maven() {
    local stamp=$JVM_OUTPUT/jars/.built sources
    sources=$(find client/jvm test/jvm $JVM_OUTPUT/native -type f ! -name '*.py*' -print0 | sort -z |
        xargs -0 sha256sum | sha256sum)
    if ! grep -qsxF "$sources" $stamp; then
        mkdir -p $JVM_OUTPUT/jars
        echo "$sources" >$stamp
    fi
    grep -qxF "mvn $*" $stamp && return
    say "building the jars in $JVM_OUTPUT/"
    quietly mvn -B -q -f client/jvm "$@" package && echo "mvn $*" >>$stamp
}

# build_jars [MVN_ARG...], once build/ is set up.
build_jars() {
    build_jni build && run_maven "$@"
}

job_jars() {
    local package needed=()
    for package in "${BUILD_PACKAGES[@]}"; do
        [[ $package == *dpdk* || $package == librte-* ]] || needed+=("$package")
    done
    need_packages "${needed[@]}" "${JVM_PACKAGES[@]}"
    say "building in $JVM_OUTPUT/meson/"
    configure $JVM_OUTPUT/meson -Dswitch=false
    build_jni $JVM_OUTPUT/meson
    run_maven
    say "the jars are in $PWD/$JVM_OUTPUT/jars"
}

suite_jvm() {
    build_jars -Ptests
    python_tests build test/jvm --ignore-glob="*spark*" "${SIDE_BY_SIDE[@]}" "$@"
}

# The build compiles with -Xlint, and fails on a warning.
lint_java() {
    check "javac -Xlint" build_jars -Ptests
}
