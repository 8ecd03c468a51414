# shellcheck shell=bash
# Part of ./run: the cipher and the hash of the second client, in test/second.

TEST_PACKAGES+=(python3-cryptography python3-xxhash)
