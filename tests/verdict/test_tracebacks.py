from hypothesis import given
from hypothesis import strategies as st

from repro.verdict.tracebacks import exceptions_in, root_cause


def traceback(last_line, function="f", prefix=""):
    lines = [
        "Traceback (most recent call last):",
        f'  File "/a/b.py", line 3, in {function}',
        "    go()",
        "    ^^^^",
        last_line,
    ]
    return "".join(f"{prefix}{line}\n" for line in "\n".join(lines).split("\n"))


def summary(log):
    root = root_cause(log).chain[-1]
    return root.type, root.message.partition("\n")[0]


def test_a_launchers_wrapper_gives_way_to_the_error_inside_it():
    wrapper = traceback("torch.multiprocessing.spawn.ProcessRaisedException: ")
    log = f"{wrapper}\n-- Process 1 terminated with the following error:\n{traceback('RuntimeError: real')}"
    assert summary(log) == ("RuntimeError", "real") and root_cause(log).rank == 1
    assert summary(traceback("ValueError: real", prefix="[rank0]: ") + traceback("errors.ChildFailedError: \n===")) == (
        "ValueError",
        "real",
    )


def test_a_peers_lost_connection_is_not_the_cause():
    peer = traceback("RuntimeError: [pair.cc:534] Connection closed by peer [127.0.0.1]:1234")
    assert summary(traceback("KeyError: 'k'") + peer) == ("KeyError", "'k'")
    assert root_cause(peer).is_echo


def test_a_replicas_exception_is_read_from_its_original_traceback():
    log = (
        traceback("StopIteration: Caught StopIteration in replica 0 on device 0.")
        + "Original "
        + traceback("StopIteration", "inner")
    )
    raised = root_cause(log + "\nUnrelated words\n")
    assert (raised.type, raised.message, raised.frames[-1].function) == ("StopIteration", "", "inner")


def test_an_explicit_cause_is_the_root_and_a_handled_exception_is_not():
    caused = "\nThe above exception was the direct cause of the following exception:\n\n"
    during = "\nDuring handling of the above exception, another exception occurred:\n\n"
    assert summary(traceback("KeyError: 1") + caused + traceback("ImportError: lazy")) == ("KeyError", "1")
    assert summary(traceback("KeyError: 1") + during + traceback("ImportError: own")) == ("ImportError", "own")


def test_colours_prefixes_and_errors_at_shutdown_are_ignored():
    log = traceback("\x1b[1;35mpkg.Odd\x1b[0m: first\nsecond", prefix="INTERNALERROR> ")
    log += "Exception ignored in: <function X.__del__>\n" + traceback("TypeError: late")
    assert (root_cause(log).type, root_cause(log).message) == ("pkg.Odd", "first\nsecond")


def test_one_line_is_enough_and_a_warning_is_not():
    assert summary("starting\nFileNotFoundError: gone\n") == ("FileNotFoundError", "gone")
    assert root_cause("a.py:1: UserWarning: careful\nloss: 3\n") is None


@given(
    st.lists(
        st.sampled_from(
            [
                *traceback("E: x").splitlines(),
                "The above exception was the direct cause of the following exception:",
                "",
                "KeyError",
            ]
        )
        | st.text(max_size=20)
    )
)
def test_any_log_is_read(lines):
    assert all(raised.type for raised in exceptions_in("\n".join(lines)))
