#!/bin/sh
# Usage: demo.sh LIBRARY PROGRAM...
# Runs each program as it is, and then with the shim. It fails only if one fails with the shim.
set -u

library=$(realpath "$1") || exit
shift

status=0
for program; do
    printf '\n$ %s\n' "$program"
    "$program"
    if [ $? -eq 77 ]; then
        echo "The demo needs a GPU. The library is built, and \`make test\` runs without one."
        exit 0
    fi
    printf '\n$ LD_PRELOAD=%s %s\n' "$library" "$program"
    LD_PRELOAD="$library${LD_PRELOAD:+:$LD_PRELOAD}" "$program" || status=1
done
exit $status
