#!/usr/bin/env bash
# Right: a verdict is not reused once another checkpoint is the newest.
. "$(dirname "$0")/../toy.sh"
export HOME=$T/home; unset XDG_CACHE_HOME HF_HOME

wheels toy {1..4}.0 <<'PY'
def f(n):
    if V >= n: raise ValueError("bad row")
PY
git init -q .; echo ckpt >.gitignore; mkdir ckpt; echo 2 >ckpt/a; echo 4 >ckpt/b; touch -d yesterday ckpt/a
echo "import glob,os,toy; toy.f(int(open(max(glob.glob('ckpt/*'), key=os.path.getmtime)).read()))" >check.py
answer bisect --script check.py --package toy --good 1.0
echo 2 >ckpt/a   # a is saved again, and is now the newest
answer bisect --script check.py --package toy --good 1.0
[ "$CULPRIT" = 2.0 ]
