"""What ends a process is observed, with the user's lines, however the process was started."""

import pytest

from tests.verdict.observed import lines

# Release 1 breaks `first`. Releases 2 and 3 break `second`, with the same words, from lines that move.
LIBRARY = """
def first():
    return [][0] if V == 1 else 0
def second():
    if V == 2: return [][0]
    if V == 3: return (lambda: [][0])()
def works(step):
    try: step()
    except IndexError: return False
    return True
"""
IMPORTS = (
    "import concurrent.futures as futures, multiprocessing, os, signal, subprocess, sys, threading, traceback, toy\n"
)
WORK = "def work(*_):\n    toy.first()\n    toy.second()\n"
MAIN = "if __name__ == '__main__':\n    "


def leaving(statement, call="main()"):
    steps = "".join(f"    if not toy.works(toy.{step}): {statement}\n" for step in ("first", "second"))
    return f"def main():\n{steps}{MAIN}{call}"


def child(method, then):
    start = f"p = multiprocessing.get_context({method!r}).Process(target=work); p.start(); p.join()"
    return f"{WORK}{MAIN}{start}; {then}"


def launching(call):
    return f"{WORK}if sys.argv[1:]: work()\nelse: {call.format('[sys.executable, __file__, str(1)]')}"


TWO_PLACES = {
    "uncaught": f"{WORK}work()",
    "own excepthook": f"{WORK}sys.excepthook = lambda *_: print('oops')\nwork()",
    "excepthook that exits": f"{WORK}sys.excepthook = lambda *_: os._exit(3)\nwork()",
    "sys.exit": leaving("sys.exit(1)"),
    "sys.exit with text": leaving("sys.exit('failed')"),
    "raise SystemExit": leaving("raise SystemExit(1)"),
    "raise SystemExit through finally": leaving("raise SystemExit(1)", "try: main()\n    finally: pass"),
    "exit": leaving("exit(1)"),
    "os._exit": leaving("os._exit(1)"),
    "abort": leaving("os.abort()"),
    "segfault": leaving("os.kill(os.getpid(), signal.SIGSEGV)"),
    "terminated": leaving("os.kill(os.getpid(), signal.SIGTERM)"),
    "killed": leaving("os.kill(os.getpid(), signal.SIGKILL)"),
    "raised signal": leaving("signal.raise_signal(signal.SIGTERM)"),
    "crashed child": leaving("os.abort()", "p = multiprocessing.Process(target=main); p.start(); p.join()"
    "; assert not p.exitcode"),
    "reasons before a summary": "bad = [s.__name__ for s in (toy.first, toy.second) if not toy.works(s)]\n"
    "for name in bad: print('FAIL', name)\nprint('done')\nsys.exit(len(bad))",
    "bare assert": leaving("assert False"),
    "exit in a handler": f"{WORK}try: work()\nexcept Exception: sys.exit(1)",
    "exit with text in a handler": f"{WORK}try: work()\nexcept Exception: sys.exit('failed')",
    "exit with the traceback": f"{WORK}try: work()\nexcept Exception: sys.exit(traceback.format_exc())",
    "printed, then an exit": f"{WORK}def main():\n try: work()\n except Exception: traceback.print_exc(); return 1"
    "\nsys.exit(main())",
    "reasons on stdout": "def main():\n for s in toy.first, toy.second:\n"
    "  if not toy.works(s): print(s.__name__); return 1\nsys.exit(main())",
    "raised anew": f"{WORK}try: work()\nexcept Exception: raise RuntimeError('failed') from None",
    "wrapped": f"{WORK}try: work()\nexcept Exception as error: raise RuntimeError('failed') from error",
    "forked child": child("fork", "sys.exit(p.exitcode)"),
    "spawned child": child("spawn", "assert p.exitcode == 0"),
    "pool": f"{WORK}{MAIN}multiprocessing.Pool(1).map(work, [0])",
    "process executor": f"{WORK}{MAIN}futures.ProcessPoolExecutor(1).submit(work).result()",
    "thread executor": f"{WORK}futures.ThreadPoolExecutor(1).submit(work).result()",
    "thread": f"{WORK}done = []\nt = threading.Thread(target=lambda: done.append(work())); t.start(); t.join()"
    "\nassert done",
    "subprocess": launching("subprocess.run({}, check=True, stderr=subprocess.DEVNULL)"),
    "status of a subprocess": launching("sys.exit(subprocess.call({}))"),
}  # fmt: skip
COMMANDS = [
    "python -m check",
    "python - <check.py",
    'python -c "$(cat check.py)"',
    "true && python check.py 2>/dev/null",
    "python check.py || { echo failed >&2; exit 7; }",
    "mkdir -p below && cd below && python ../check.py",
]


@pytest.mark.parametrize("name", TWO_PLACES)
def test_the_same_words_from_another_line_are_another_failure(project, name):
    project.library(LIBRARY)
    project.write("check.py", IMPORTS + TWO_PLACES[name])
    assert project.verdicts([0, 1, 2, 3]) == ["good", "skip", "bad"]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("name", ["uncaught", "raise SystemExit"])
def test_the_place_is_seen_however_python_is_started(project, name, command):
    project.library(LIBRARY)
    project.write("check.py", "import toy\n" + TWO_PLACES[name])
    assert project.verdicts([1, 2, 3], command) == ["skip", "bad"]


def test_where_nothing_can_be_observed_the_log_gives_the_place(project):
    project.library(LIBRARY)
    project.write("check.py", f"import sys; sys.path.append({str(project.libraries)!r}); import toy\n{WORK}work()")
    assert not project.outcome(2, "python -I check.py").notes
    assert project.verdicts([1, 2, 3], "python -I check.py") == ["skip", "bad"]


def test_an_exit_has_every_line_of_the_users_that_led_to_it(project):
    project.write("reasons.py", "def give_up():\n    raise SystemExit('no model')")
    project.write("check.py", "import reasons, sys\ntry: sys.exit(2)\nexcept SystemExit: pass\nreasons.give_up()")
    failure = project.failure()
    assert (failure.summary, lines(failure)) == ("exit status 1: no model", ["check.py:4", "reasons.py:2"])
    assert not failure.is_weak


@pytest.mark.parametrize("ending", ["sys.exit('outputs differ')", "print('outputs differ'); sys.exit(1)"])
def test_a_traceback_that_was_only_logged_is_not_the_failure(project, ending):
    project.library("import logging\nif V > 1:\n try: import fast\n except ImportError: logging.exception('slow')")
    project.write("check.py", f"import sys, toy\n{ending}")
    assert project.failure(2).summary == "exit status 1: outputs differ"
    assert project.verdicts([1, 2]) == ["bad"]


def test_a_process_that_a_library_tried_and_survived_is_not_the_failure(project):
    project.library("import subprocess, sys\nif V > 1: subprocess.call([sys.executable, '-c', 'import fast'])")
    project.write("check.py", "import sys, toy\nsys.exit(1)")
    assert project.failure(2).summary == "exit status 1"
    assert project.verdicts([1, 2]) == ["bad"]


def test_a_command_that_goes_on_after_a_failure_fails_for_its_own_reason(project):
    project.write("check.py", "import fast")
    command = "python check.py; [ $V = 1 ] && echo no tokenizer >&2 || echo outputs differ >&2; exit 1"
    assert project.failure(2, command).summary == "exit status 1: outputs differ"
    assert project.verdicts([1, 2, 3], command) == ["skip", "bad"]


def test_of_several_children_the_one_that_broke_counts_and_not_its_peers(project):
    code = """
    import multiprocessing, sys
    def work(rank, gone):
        if rank: raise KeyError("root")
        gone.wait()
        raise RuntimeError("Connection closed by peer")
    gone, fork = multiprocessing.Event(), multiprocessing.get_context("fork")
    peer, broken = [fork.Process(target=work, args=(rank, gone)) for rank in (0, 1)]
    peer.start(); broken.start(); broken.join(); gone.set(); peer.join()
    sys.exit("KeyError: 'root'")
    """
    project.write("check.py", code.replace("multiprocessing.Event()", "multiprocessing.get_context('fork').Event()"))
    failure = project.failure()
    assert (failure.summary, lines(failure)) == ("KeyError: 'root'", ["check.py:9", "check.py:3"])


def test_the_depth_of_a_recursion_does_not_change_its_place(project):
    project.library("def call(f, depth=V): return call(f, depth - 1) if depth else f()")
    project.write("check.py", "import toy\ndef again(): again()\ntoy.call(again)")
    assert project.verdicts([1, 2]) == ["bad"]


def test_watching_changes_nothing_that_a_program_can_rely_on(project):
    code = """
    import os, pickle, sys, threading, multiprocessing, unittest
    class Holder: leave = sys.exit
    try: Holder().leave(3)
    except SystemExit as leaving:
        assert (leaving.code, leaving.args) == (3, (3,))
        leaving.code = 4
        assert leaving.code == 4
    assert all(pickle.loads(pickle.dumps(each)) is each for each in (sys.exit, os._exit, os.kill))
    assert sys.excepthook is sys.__excepthook__
    sys.exit()
    """
    project.write("check.py", code)
    outcome = project.outcome(1)
    assert (outcome.ranks[0].status, outcome.ranks[0].stderr, outcome.notes) == (0, "", ())


@pytest.mark.parametrize(
    ("code", "summary"),
    [
        ("def (", "SyntaxError: invalid syntax"),
        ("class Odd(Exception):\n def __str__(self): 1 / 0\nraise Odd", "Odd: <unprintable>"),
        ("import json\njson.loads('')", "json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)"),
        ("raise SystemExit(137)", "exit status 137"),
        ("import os\nos.chdir('/')\nraise KeyboardInterrupt", "KeyboardInterrupt"),
    ],
)
def test_odd_endings_are_read(project, code, summary):
    project.write("check.py", code)
    failure = project.failure()
    assert (failure.summary, lines(failure)) == (summary, [f"check.py:{len(code.splitlines())}"])
