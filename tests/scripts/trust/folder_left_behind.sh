#!/usr/bin/env bash
# Right: without an overlay, a folder that one trial left gets no release blamed.
. "$(dirname "$0")/../toy.sh"
export HOME=$T/home; unset XDG_CACHE_HOME HF_HOME

export REPRO_OVERLAY=0; mkdir $T/state
wheels toy {1..4}.0 <<'PY'
import os
def f(d):
    if V >= 4: os.makedirs(d + "/v2", exist_ok=True)
    if V >= 2 and os.path.isdir(d + "/v2"): raise ValueError("bad layout")
PY
echo "import toy; toy.f('$T/state')" >check.py
answer bisect --script check.py --package toy --good 1.0 --jobs 1
[ "$CULPRIT" = 4.0 ] || [ -z "$CULPRIT" ]
