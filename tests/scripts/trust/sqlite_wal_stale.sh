#!/usr/bin/env bash
# Right: a verdict is not reused once a database's log has changed.
. "$(dirname "$0")/../toy.sh"
export HOME=$T/home; unset XDG_CACHE_HOME HF_HOME

wheels toy {1..4}.0 <<'PY'
def f(n):
    if V >= n: raise ValueError("bad row")
PY
mkdir $T/data
db(){ python3 -c "
import sqlite3,os; c=sqlite3.connect('$T/data/d.db',isolation_level=None); c.executescript('pragma journal_mode=wal;$1'); os._exit(0)"; }
db 'create table t(n); insert into t values(4)'
echo "import os,sqlite3,toy; toy.f(sqlite3.connect(os.path.join(os.path.dirname(os.getcwd()),'data','d.db')).execute('select n from t').fetchone()[0])" >check.py
answer bisect --script check.py --package toy --good 1.0
db 'update t set n=2'
answer bisect --script check.py --package toy --good 1.0
[ "$CULPRIT" = 2.0 ]
