# shellcheck shell=bash
# Part of ./run: what reads, captures and damages packets in the tests of the Wireshark dissector.

TEST_PACKAGES+=(tshark wireshark-common)
