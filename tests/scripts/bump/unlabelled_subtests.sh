#!/usr/bin/env bash
# Right: a red subtest does not hide another with the same label.
. "$(dirname "$0")/../toy.sh"
git init -q .; save() { git add -A && git -c user.name=test -c user.email=test@example.invalid commit -qm "$1"; }

wheels toylib 1.0 2.0 </dev/null
cat >test_a.py <<'E'
import toylib, unittest
class T(unittest.TestCase):
    def test_fine(self): pass
    def test_table(self):
        for got, want in [(0, 1), (toylib.V, 1)]:
            with self.subTest():
                self.assertEqual(got, want)
E
echo toylib==1.0 >requirements.txt; save old; echo toylib==2.0 >requirements.txt; save new
answer bump --base HEAD~1 --confirm 1
[ "$CULPRIT" = 2.0 ]
