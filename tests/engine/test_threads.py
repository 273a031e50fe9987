"""The threads on which trials wait for their turn."""

import contextvars
import threading

import pytest

from repro.engine.threads import Threads


def test_a_thousand_repeats_share_a_few_threads_and_keep_their_order():
    used, all_four = set(), threading.Barrier(4)

    def repeat(number):
        used.add(threading.current_thread())
        if number < 4:
            all_four.wait(60)
        return number

    assert Threads(4).together(lambda number=number: repeat(number) for number in range(1000)) == list(range(1000))
    assert len(used) == 4


def test_nested_calls_finish_when_every_thread_is_taken():
    threads = Threads(2)

    def leaves(depth):
        return sum(threads.together([lambda: leaves(depth - 1)] * 3)) if depth else 1

    assert threads.spawn(lambda: leaves(4)).result(60) == 81


def test_a_call_sees_its_callers_context_and_cannot_change_it():
    run, threads = contextvars.ContextVar("run"), Threads(1)
    run.set("mine")

    def swap():
        return run.set("theirs").old_value

    assert [threads.spawn(swap).result(), *threads.together([swap, swap]), run.get()] == ["mine"] * 4


def test_a_calls_error_reaches_the_caller():
    with pytest.raises(IndexError):
        Threads(2).together([lambda: 1, lambda: [][0]])
