"""The workload's entry points. Importing this module imports neither torch nor transformers."""

import contextlib
import os
import socket
import sys
import traceback
from typing import Any, Dict, List, Optional

from ..notes import SKIP_STATUS, note
from .spec import read_spec
from .stops import CannotTest, CheckFailed, FailedElsewhere

_FOLDER = os.path.dirname(os.path.abspath(__file__))


def shared_modules(spec: Dict[str, Any]) -> List[str]:
    """What a warm parent can import once for many transformers releases."""
    modules = ["torch", "torch.distributed", "torch.nn.parallel", "torch.utils.data", "torch.utils.checkpoint", "numpy"]
    modules += ["requests", "yaml"]  # A third of the time that importing transformers takes.
    if spec["steps"]:
        modules.append("torch._dynamo")  # From torch 2, making any optimiser imports it.
    if spec["strategy"] == "fsdp":
        modules.append("torch.distributed.fsdp")
    return modules


def prepare(spec: Dict[str, Any]) -> None:
    """Imports all that the ranks need, so that forked ranks share the cost."""
    from . import rank

    try:
        rank.import_model(read_spec(spec))
    except CannotTest:
        return


def command(spec: Dict[str, Any], rank_command: List[str]) -> Optional[List[str]]:
    """The launcher to run in place of the ranks, if the scenario has one."""
    if not spec["accelerate"]:
        return None
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = ["--config_file", spec["accelerate"], "--main_process_port", str(port)]
    if "world_size" in spec["named"]:
        options += ["--num_processes", str(spec["world_size"])]
    return [rank_command[0], "-m", "accelerate.commands.launch", *options, *rank_command[1:]]


def run_rank(spec: Dict[str, Any]) -> None:
    """Runs one rank. A failure of the code under test leaves as its own exception."""
    if spec["accelerate"]:
        os.environ["REPRO_RANK"] = os.environ.get("RANK", "0")
    try:
        from . import rank

        rank.run(read_spec(spec))
    except FailedElsewhere:
        return
    except CheckFailed as failure:
        note("check", check=failure.check, what=failure.what, module=failure.module, message=str(failure))
        sys.exit("The {} check failed: {}".format(failure.check, failure))
    except CannotTest as reason:
        _skip(str(reason))
    except Exception as error:
        if not _raised_here(error):
            raise
        traceback.print_exc()
        _skip("the built-in workload does not fit this release: {}: {}".format(type(error).__name__, error))


def _raised_here(error: Exception) -> bool:
    if isinstance(error, (MemoryError, OSError)) or "allocate" in str(error):
        return False
    last = error.__traceback__
    assert last is not None
    # A stand-in only passes on a call that the library made, so the traceback is cut where that began.
    while last.tb_next and not _only_stand_ins(last.tb_next):
        last = last.tb_next
    with contextlib.suppress(AttributeError):  # Python 3.6 cannot cut one.
        last.tb_next = None
    return os.path.dirname(os.path.abspath(last.tb_frame.f_code.co_filename)) == _FOLDER


def _only_stand_ins(tail: Any) -> bool:
    return all(frame.f_code.co_name == "stand_in" for frame, _ in traceback.walk_tb(tail))


def _skip(reason: str) -> None:
    reason = " ".join(reason.split())[:500]
    note("skip", reason=reason)
    print("Cannot test: " + reason, file=sys.stderr)
    sys.exit(SKIP_STATUS)
