# shellcheck shell=bash
# Part of ./run: the programs that read what `tribctl topology show --dot` and the web page produce.

TEST_PACKAGES+=(chromium graphviz)
