#!/usr/bin/env bash
# Right: two paths that differ in a dotted number are two failures.
. "$(dirname "$0")/../toy.sh"
export HOME=$T/home; unset XDG_CACHE_HOME HF_HOME

wheels toy {1..4}.0 <<'PY'
def load():
    if V in (2,3): open("data/2024.01/part.csv")
    if V >= 4: open("data/2024.02/part.csv")
PY
echo 'import toy; toy.load()' >check.py
answer bisect --script check.py --package toy --good 1.0
named_or_range 4.0
