#!/usr/bin/env bash
# Right: --force spares a folder that is no reproducer, and a folder that needs the original project claims no result.
. "$(dirname "$0")/../toy.sh"
export HOME=$T/home; unset XDG_CACHE_HOME HF_HOME

wheels toy {1..3}.0 <<<'def f(n): assert V < n, "bad row"'
git init -q .; echo 2 >n.txt
echo "import toy; toy.f(int(open('$T/p/n.txt').read()))" >check.py
answer run --script check.py --package toy
mkdir $T/mine; echo '{"my": "notes"}' >$T/mine/reproducer.json; echo precious >$T/mine/thesis.txt
! repro export -o $T/mine --force && [ -f $T/mine/thesis.txt ] && repro export -o $T/out | grep 'absolute path'
