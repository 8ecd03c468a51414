# shellcheck shell=bash
# Part of ./run: the real readers of the switch's counters, dpdk-telemetry.py and promtool.

TEST_PACKAGES+=(dpdk-dev curl jq socat) # the last three for the manual's examples

# Unpacked, since installing it would start a Prometheus server.
test_needs_monitoring() {
    local folder=build-peers/monitoring
    [[ ! -x $folder/usr/bin/promtool ]] && ! command -v promtool >/dev/null && command -v dpkg-deb >/dev/null || return 0
    say "unpacking promtool into $folder"
    mkdir -p $folder
    (cd $folder && quietly apt-get download prometheus &&
        dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool && rm prometheus_*.deb)
}
