"""What a script is seen to show, in a process of its own, with two states of a module beside it."""

import json
import os
import subprocess
import sys

import pytest

from repro.payload.showing.items import shown_in
from repro.runners.place import PAYLOAD
from repro.scenario.scripts.forms import as_code
from repro.verdict.showing.separating import Sides, separating

OLD_NUMPY = "import numpy as np; np.set_printoptions(legacy='1.25')\n"
NUMPY = "import numpy as np\n"


@pytest.fixture
def show(tmp_path_factory):
    def run(script, widget, version="1.5.3", **variables):
        folder = tmp_path_factory.mktemp("side")
        (folder / "widget.py").write_text(f"__version__ = {version!r}\n{widget}\n")
        (folder / "check.py").write_text(script)
        (folder / "code").write_text((code := as_code(script)).text)
        variables |= {"REPRO_NOTES": str(folder), "REPRO_PROJECT": str(folder), "OPENBLAS_NUM_THREADS": "1"}
        variables |= {"REPRO_COMPARE": '{"warnings": false, "files": []}'}
        words = [PAYLOAD / "startup/_repro_script.py", "" if code.form == "script" else "code", "check.py"]
        ran = subprocess.run([sys.executable, *words], cwd=folder, env=os.environ | variables, capture_output=True)
        assert bool(ran.returncode) == ("Traceback" in script), ran.stderr.decode()
        notes = [json.loads(line) for path in folder.glob("*.notes") for line in path.read_text().splitlines()]
        return shown_in(notes, [ran.stdout[: 1 << 19].decode()], {"widget": version})

    return run


@pytest.fixture
def weights(show):
    """Of each line of the script that differs. Its first line is 1."""

    def run(script, good, bad):
        script = script if script.startswith(">>>") else f"from widget import *; {script}".replace("; \n", "\n")
        old, new = show(script, good), show(script, bad, "2.0.0")
        found = separating(Sides([old], [new]), 1e-5)
        assert all((each.difference.side(old), each.difference.side(new)) == ("good", "bad") for each in found)
        return {each.difference.good.line: each.weight for each in found}

    return run


def test_a_value_is_seen_through_the_ways_of_making_text_of_it(weights):
    forms = "repr(x)", "'a ' + repr([x])", "'%s' % ([x],)", "'{!r}'.format(x)", "f'{y:.2f} {x!r}'", "str([x])"
    script = "\n".join(f"print({form})" for form in forms)
    values = "x, y = np.float64(1.5), 2.5"
    assert weights(script, OLD_NUMPY + values, NUMPY + values) == dict.fromkeys(range(1, 7), "repr")
    assert weights(script, "x, y = 1.5, 2.5", "x, y = 3.5, 2.5") == dict.fromkeys(range(1, 7), "value")


def test_numpys_dates_and_a_class_that_moved_are_only_text(weights):
    values = "x, y = np.datetime64('2020-01-01'), np.timedelta64(3, 'D')\nclass Frame: __module__ = "
    good, bad = f"{OLD_NUMPY}{values}'widget.core.frame'", f"{NUMPY}{values}'widget'"
    script = "x\ny\nprint(Frame)\nslice(np.int64(1), np.str_('a'))\nnp.zeros(1, 'i4,f4')[0]"
    assert weights(script, good, bad) == dict.fromkeys(range(1, 6), "repr")


def test_a_number_that_looks_like_the_version_at_both_ends_counts(weights):
    script = "x\nprint(f'mean {x:.1f}')\nprint('widget', short)\nprint(version)"
    values = "x, short, version = {0}, '{0}', '{0}'".format
    assert weights(script, values(1.5), values(2.0)) == {1: "value", 2: "value"}


def test_what_a_library_prints_counts_beside_the_value_that_it_returns(weights):
    code = "def fit():\n    print('loss {}')\n    return 1".format
    assert weights("fit()\nprint(fit())", code("0.52"), code("0.91")) == {1: "value", 2: "value"}


def test_a_float_that_is_only_spelt_otherwise_is_a_new_repr(weights):
    values = "from decimal import Decimal\ntext, exact = '{0}', Decimal('{0}')".format
    assert weights("print(text)\nexact", values("1.10"), values("1.1")) == {1: "repr", 2: "repr"}


def test_rounding_noise_that_lays_an_array_out_anew_is_nothing(weights):
    values = (NUMPY + "x = np.array([*range(1, 30), {0}], float)\ny = {0}").format
    assert not weights("print(x)\nx\nprint(f'{y:.3f}')", values(0.0), values(-1e-17))


def test_whole_numbers_times_and_small_neighbours_of_large_numbers_count(weights):
    values = (NUMPY + "x, y, z = {}, '12:00:01.{}', np.array([1e6, 2e6, {}])").format
    found = weights("x\nprint(y)\nz", values(1700000000.0, 123456789, 1), values(1700003600.0, 123456, 2))
    assert found == dict.fromkeys((1, 2, 3), "value")


def test_line_ends_and_the_result_after_a_progress_bar_count(weights):
    values = "csv = 'a,b{}'\ndef work(): print('10%\\r100%\\rscore {}')".format
    assert weights("print(csv)\nwork()", values("\\n", 1), values("\\r\\n", 2)) == {1: "value", 2: "value"}


def test_the_scripts_own_logs_and_printed_errors_count(weights):
    script = (
        "import logging, traceback\nlogging.warning('got %s', x)\ntry: fail()\nexcept Exception: traceback.print_exc()"
    )
    values = "x = {}\n{}def fail(): raise {}".format
    assert weights(script, values(1, "", "KeyError"), values(2, "", "OSError")) == {2: "value", 4: "value"}
    assert not weights(script, values(1, "", "KeyError"), values(1, "\n\n", "KeyError()"))


def test_a_list_of_versions_is_never_a_difference(weights):
    code = "def show_versions(): print('commit {}')".format
    assert not weights("show_versions()", code("2e218d1"), code("478d340\\nnew: None"))


def test_values_are_seen_in_a_method_with_a_plain_decorator(weights):
    script = "\nclass A:\n    @staticmethod\n    def main():\n        print(x)\nA.main()"
    values = (NUMPY + "x = np.zeros(2, '{}')").format
    assert weights(script, values("int32"), values("int64")) == {5: "value"}


@pytest.mark.slow
def test_where_long_output_is_cut_is_no_difference_and_what_follows_still_counts(weights):
    script = "\nfor n in range(1, 15000): print(n / 8 * x)\nprint(y)"
    assert weights(script, "x, y = 1, 1", "x, y = 1 + 1e-11, 2") == {3: "value"}


def test_a_late_change_in_a_loop_over_arrays_counts(weights):
    values = (NUMPY + "rows = np.linspace(1, 2, 20000).reshape(10, -1) * (1 + {}); rows[9] *= {}").format
    assert weights("\nfor row in rows: print(row)", values(0, 1), values(1e-12, 2)) == {2: "value"}


def test_a_session_goes_on_after_the_error_that_it_shows(weights):
    raised = "Traceback (most recent call last):\nKeyError: 1"
    session = f">>> import widget\n>>> widget.d[1]\n{raised}\n>>> {{}}[1]\n{raised}\n>>> widget.x\n2"
    assert weights(session, "d, x = {1: 1}, 1", "d, x = {}, 2").keys() == {2, 8}


def test_a_number_that_varies_still_differs_from_nan(show):
    script = "import random, widget\nprint(widget.loss(random.random()))"
    good, third = (show(script, "def loss(x): return x", REPRO_SHAKE="seeds") for _ in range(2))
    bad = show(script, "def loss(x): return float('nan')")
    (found,) = separating(Sides([good, show(script, "def loss(x): return x")], [bad, bad]), 1e-5)
    assert [found.difference.side(each) for each in (good, third, bad)] == ["good", "good", "bad"]
