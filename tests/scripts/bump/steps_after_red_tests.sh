#!/usr/bin/env bash
# Right: a step that a red test keeps from running clears no bump.
. "$(dirname "$0")/../toy.sh"
git init -q .; save() { git add -A && git -c user.name=test -c user.email=test@example.invalid commit -qm "$1"; }

wheels toylib 1.0 2.0 </dev/null
mkdir unit integ
cat >unit/test_a.py <<'E'
import unittest
class T(unittest.TestCase):
    def test_fine(self): pass
    def test_red_already(self): self.fail("old")
E
cat >integ/test_b.py <<'E'
import toylib, unittest
class T(unittest.TestCase):
    def test_lib(self): self.assertEqual(toylib.V, 1)
E
echo toylib==1.0 >requirements.txt; save old; echo toylib==2.0 >requirements.txt; save new
answer bump --base HEAD~1 --confirm 1 -- sh -c 'python -m unittest discover -s unit && python -m unittest discover -s integ'
[ "$STATUS" = inconclusive ]
