# shellcheck shell=bash
# Part of ./run: the Python package under client/python, its tests and `./run bench torch`.

PYTHON_PACKAGES=(python3-dev python3-venv git)
PYTHON_OUTPUT=build-python
PYTHON_WHEELS=(torch==2.16.0 numpy==2.4.6 cffi==2.1.1 meson-python==0.22.1 "meson>=1.3" pytest==9.2.0 pytest-xdist)
TEST_PACKAGES+=("${PYTHON_PACKAGES[@]}")
DEFAULT_SUITES+=(python)

# Builds the wheel, and installs it beside PyTorch. The build folder is kept, so a second time is quick.
install_python_package() {
    local venv=$PWD/$PYTHON_OUTPUT/venv
    # Compiling all of PyTorch's modules takes longer than the tests, which import few of them.
    PIP_COMPILE=false VENV=$PYTHON_OUTPUT/venv need_wheels "${PYTHON_WHEELS[@]}"
    say "building the wheel in $PYTHON_OUTPUT/"
    rm -f $PYTHON_OUTPUT/trib-*.whl
    PATH=$venv/bin:$PATH quietly pip wheel --no-deps --no-build-isolation -w $PYTHON_OUTPUT \
        --config-settings build-dir=$PYTHON_OUTPUT/meson .
    quietly "$venv/bin/pip" install --no-deps --force-reinstall $PYTHON_OUTPUT/trib-*.whl
}

suite_python() {
    install_python_package
    PYTHON=$PWD/$PYTHON_OUTPUT/venv/bin/python python_tests build test/python "${SIDE_BY_SIDE[@]}" "$@"
}

bench_needs_torch() {
    need_packages "${PYTHON_PACKAGES[@]}"
    install_python_package
}
