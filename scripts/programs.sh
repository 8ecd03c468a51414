# shellcheck shell=bash
# Part of ./run: the StatsD client and the collector that the statsd program is tested between.

TEST_PACKAGES+=(python3-statsd libcap2)

# Unpacked, since installing it would start a service.
test_needs_programs() {
    local folder=build-peers/collectd
    [[ ! -x $folder/usr/sbin/collectd ]] && command -v dpkg-deb >/dev/null || return 0
    say "unpacking collectd into $folder"
    mkdir -p $folder
    (cd $folder && quietly apt-get download collectd-core && dpkg-deb --extract ./*.deb . && rm ./*.deb)
}
