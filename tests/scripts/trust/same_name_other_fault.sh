#!/usr/bin/env bash
# Right: two errors that share only a name are two failures.
. "$(dirname "$0")/../toy.sh"
export HOME=$T/home; unset XDG_CACHE_HOME HF_HOME

wheels toy {1..4}.0 <<'PY'
def load():
    if V in (2,3): raise ValueError("column 'price' is missing")
    if V >= 4: raise ValueError("cannot cast 'price' to a number without overflow")
PY
echo 'import toy; toy.load()' >check.py
answer bisect --script check.py --package toy --good 1.0
named_or_range 4.0
