#!/usr/bin/env bash
# Right: a command that is mistyped clears no bump.
. "$(dirname "$0")/../toy.sh"
git init -q .; save() { git add -A && git -c user.name=test -c user.email=test@example.invalid commit -qm "$1"; }

wheels toylib 1.0 2.0 </dev/null
echo 'import toylib; assert toylib.V == 1' >runtests.py
echo toylib==1.0 >requirements.txt; save old; echo toylib==2.0 >requirements.txt; save new
answer bump --base HEAD~1 --confirm 1 -- python run_tests.py
[ "$STATUS" = inconclusive ]
