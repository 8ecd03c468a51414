# shellcheck shell=bash
# Part of ./run: what encryption builds with, and the independent AES-GCM and X25519 that its tests read the wire with.

[[ $(uname -m) != x86_64 ]] || BUILD_PACKAGES+=(libipsec-mb-dev)
TEST_PACKAGES+=(python3-cryptography)
