# shellcheck shell=bash
# Part of ./run: what `tribctl plan` is built with.

BUILD_PACKAGES+=(libscotch-dev libcsv-dev)
