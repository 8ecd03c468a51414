#!/bin/sh
# plant.sh SOURCE EDIT: prints SOURCE with the sed command EDIT applied, and fails if that changed nothing.
set -eu
if sed -e "$2" "$1" | cmp -s - "$1"; then
    echo "$1: the planted fault '$2' no longer applies; update test/sim/meson.build" >&2
    exit 1
fi
sed -e "$2" "$1"
