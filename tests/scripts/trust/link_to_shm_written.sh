#!/usr/bin/env bash
# Right: a file behind a link into /dev/shm is not overwritten.
. "$(dirname "$0")/../toy.sh"
export HOME=$T/home; unset XDG_CACHE_HOME HF_HOME

S=$(mktemp -d -p /dev/shm); trap 'rm -rf "$T" "$S"' EXIT
wheels toy {1..3}.0 </dev/null
echo precious >$S/train.csv; ln -s $S data
echo 'import os, toy; os.system("echo junk > data/train.csv")' >check.py
repro run --script check.py --package toy --at 1.0
cat $S/train.csv; grep -q precious $S/train.csv
