"""Turns Ctrl-C, SIGTERM and SIGHUP into one KeyboardInterrupt that is neither lost nor disguised."""

import _thread
import math
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

# `timeout` signals the process and then its group, and the second must not cut short what the first set going.
_SAME_REQUEST_SECONDS = 1


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """For the command line alone: the handlers stay until the process ends."""
    raised_at = -math.inf
    was_asked = False
    main = _thread.get_ident()
    report = sys.unraisablehook

    def interrupt(*_: object) -> None:
        nonlocal raised_at, was_asked
        was_asked = True
        if time.monotonic() - raised_at > _SAME_REQUEST_SECONDS:
            raised_at = time.monotonic()
            raise KeyboardInterrupt

    def interrupt_again() -> None:
        nonlocal raised_at
        time.sleep(0.01)
        raised_at = -math.inf
        signal.pthread_kill(main, heeded[0])

    def on_dropped(dropped: "sys.UnraisableHookArgs") -> None:
        """Python drops whatever a finalizer raises."""
        if issubclass(dropped.exc_type, KeyboardInterrupt):
            _thread.start_new_thread(interrupt_again, ())
        else:
            report(dropped)

    heeded = [n for n in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP) if signal.getsignal(n) is not signal.SIG_IGN]
    for number in heeded:
        signal.signal(number, interrupt)
    sys.unraisablehook = on_dropped
    try:
        yield
    except Exception:
        # Imports and class bodies wrap an interrupt in errors of their own, and a child that Ctrl-C ended causes more.
        if was_asked:
            raise KeyboardInterrupt from None
        raise
