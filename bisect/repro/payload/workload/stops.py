"""The two ways in which the workload itself ends a rank: it cannot test this point, or a check fails."""


class CannotTest(BaseException):
    """This release or machine cannot run the scenario. No `except Exception` in a library swallows it."""


class CheckFailed(BaseException):
    """`what` tells one failure of a check from another, so it holds nothing that varies between releases."""

    def __init__(self, check: str, what: str, module: str, message: str) -> None:
        super().__init__(message)
        self.check = check
        self.what = what
        self.module = module


class FailedElsewhere(BaseException):
    """A check failed on another rank, which reports it. This rank has nothing left to do."""
