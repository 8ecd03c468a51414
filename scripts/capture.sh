# shellcheck shell=bash
# Part of ./run: the filters of `tribctl capture`, and the programs that read its files and sFlow in the tests.

BUILD_PACKAGES+=(libpcap-dev)
TEST_PACKAGES+=(tshark)

# Unpacked, since installing it would start a collector.
test_needs_capture() {
    local folder=build-peers/nfdump
    [[ ! -x $folder/usr/bin/sfcapd ]] && command -v dpkg-deb >/dev/null || return 0
    say "unpacking nfdump into $folder"
    mkdir -p $folder
    (cd $folder && quietly apt-get download nfdump nfdump-sflow && for package in *.deb; do
        dpkg-deb --extract "$package" . && rm "$package"
    done)
}
