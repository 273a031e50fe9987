#!/bin/sh
# Installs one side with uv and runs it. Status 0: it passed. 1: it failed. 125: it could not be tested.
cd "$(dirname "$0")" || exit 125
case "$1" in
  good) python=@MINOR@ ;;
  bad) python=@MINOR@ ;;
  *) echo "usage: sh reproduce.sh good|bad [--install-only]" >&2; exit 2 ;;
esac
if ! cmp -s "$1.txt" ".envs/$1/installed.txt"; then
  uv venv --quiet --no-project --allow-existing --python "$python" ".envs/$1" &&
    uv pip sync --allow-empty-requirements --python ".envs/$1" "$1.txt" &&
    cp "$1.txt" ".envs/$1/installed.txt" || exit 125
fi
[ "$2" = --install-only ] || exec ".envs/$1/bin/python" run.py "$1"
