# shellcheck shell=bash
# Part of ./run: the drivers of the port kinds that DPDK loads as plugins, and the peers of the bridge's tests.

BUILD_PACKAGES+=(librte-net-af-xdp23 librte-net-memif23)
TEST_PACKAGES+=(dpdk-dev dnsmasq-base busybox libsnmp40 libxml2 libbsd0 libevent-2.1-7 libcap2 libreadline8)

bench_needs_forward() {
    need_packages dpdk-dev iperf3
}

# Unpacked, since installing it would start it on the machine's own interfaces.
test_needs_bridge() {
    local folder=build-peers/lldpd
    [[ ! -x $folder/usr/sbin/lldpd ]] && command -v dpkg-deb >/dev/null || return 0
    say "unpacking lldpd into $folder"
    mkdir -p $folder
    (cd $folder && quietly apt-get download lldpd && dpkg-deb --extract lldpd_*.deb . && rm lldpd_*.deb)
}
