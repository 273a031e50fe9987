import pytest

from tests.chains.shrink.toy import LIBRARY, SCRIPT
from tests.command_line import OWN_PYTHON


@pytest.fixture
def bisected(repro, index):
    for version in ("1.0", "2.0"):
        index.add("shrinkee", version, LIBRARY)
    index.add("shrinkee-extra", "1.0", date="2001-01-01")

    def bisect(*arguments, script=SCRIPT, name="job.py"):
        repro.write(name, script)
        repro.write("names.py", "def names():\n    return ['a', 'b-c']\n")
        ends = "--package", "shrinkee", "--good", "1.0", "--bad", "2.0", "--with", "shrinkee-extra", "--confirm", "0"
        found = repro.json("bisect", *ends, "--python", OWN_PYTHON, *(arguments or ("--script", name)))
        assert found["status"] == "found", found

    return bisect
