# shellcheck shell=bash
# Part of ./run: Spark for its tests and for the shuffle benchmark.

SPARK_OUTPUT=build-spark
# The benchmark uses the last. Set SPARK_VERSIONS to try others.
export SPARK_VERSIONS=${SPARK_VERSIONS:-3.5.10 4.3.0}
DEFAULT_SUITES+=(spark)

# Apache's pyspark source packages hold whole distributions. Unpacking one is far quicker than installing it.
need_spark() {
    local version
    for version; do
        [[ ! -d $SPARK_OUTPUT/$version ]] || continue
        need_packages python3-pip
        say "unpacking Spark $version into $SPARK_OUTPUT/"
        local work=$SPARK_OUTPUT/$version.part
        rm -rf "$work"
        quietly "$PYTHON" -m pip download --no-deps --no-binary pyspark --no-cache-dir -d "$work" "pyspark==$version"
        tar -xf "$work"/pyspark-*.tar.gz -C "$work" --strip-components 1
        rm "$work"/pyspark-*.tar.gz
        mv "$work" "$SPARK_OUTPUT/$version"
    done
}

suite_spark() {
    local versions
    read -ra versions <<<"$SPARK_VERSIONS"
    need_spark "${versions[@]}"
    build_jars -Ptests
    python_tests build test/jvm/test_spark.py -n 2 "$@"
}

bench_needs_shuffle() {
    need_packages dict-gcide
    need_spark "${SPARK_VERSIONS##* }"
    build_jars
}
