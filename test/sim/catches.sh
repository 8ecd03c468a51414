#!/bin/sh
# catches.sh SIMULATOR ARG...: passes if the simulator fails and prints a seed that fails again.
set -u
simulator=$1
report=$("$@" 2>&1) && { echo "the planted fault went unnoticed"; exit 1; }
echo "$report"
seed=$(echo "$report" | sed -n 's/^to see it again: .* --seed \([0-9]*\) .*/\1/p')
[ -n "$seed" ] && ! "$simulator" "$2" --seed "$seed" >/dev/null 2>&1
