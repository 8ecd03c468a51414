# shellcheck shell=bash
# Part of ./run: the Debian packages, and the suites that install them in a clean root.

PACKAGING_PACKAGES=(build-essential debhelper libopenmpi-dev)
ROOT_PACKAGES=(mmdebstrap python3-pytest)
VM_PACKAGES=(qemu-system-x86 e2fsprogs)
DEBS=build-package
TEST_PACKAGES+=(bash-completion groff-base systemd)
OTHER_SUITES+=(package vm)

job_package() {
    need_packages "${BUILD_PACKAGES[@]}" "${PACKAGING_PACKAGES[@]}"
    say "building the packages in $DEBS/"
    rm -rf $DEBS
    mkdir -p $DEBS/source
    tar -c --anchored --exclude='./build*' --exclude='./.*' . | tar -x -C $DEBS/source
    (cd $DEBS/source && quietly dpkg-buildpackage --build=binary --no-sign)
    rm -rf $DEBS/source
    ls $DEBS/*.deb
}

need_clean_root() {
    ((EUID == 0)) || {
        say "this suite makes a clean Debian root, so it must run as root"
        exit 1
    }
    need_packages "${ROOT_PACKAGES[@]}"
    job_package >/dev/null
}

suite_package() {
    need_clean_root
    python_tests build test/package "$@"
}

suite_vm() {
    need_packages "${VM_PACKAGES[@]}"
    need_clean_root
    python_tests build test/vm "$@"
}
