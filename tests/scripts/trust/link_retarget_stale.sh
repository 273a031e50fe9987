#!/usr/bin/env bash
# Right: a verdict is not reused once a link leads elsewhere.
. "$(dirname "$0")/../toy.sh"
export HOME=$T/home; unset XDG_CACHE_HOME HF_HOME

wheels toy {1..4}.0 <<'PY'
def f(n):
    if V >= n: raise ValueError("bad row")
PY
mkdir -p $HOME/runs/{2,4}; ln -s 4 $HOME/runs/latest
echo "import pathlib,toy; toy.f(int(pathlib.Path('~/runs/latest').expanduser().resolve().name))" >check.py
answer bisect --script check.py --package toy --good 1.0
ln -sfn 2 $HOME/runs/latest
answer bisect --script check.py --package toy --good 1.0
[ "$CULPRIT" = 2.0 ]
