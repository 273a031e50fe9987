"""Tells a library's failure from one that the workload caused with the sizes and inputs that it made up."""

import contextlib
import os
import re
import traceback
from typing import Iterator, Optional, Tuple

import torch

from .classes import Classes
from .inputs import Inputs
from .models import tiny_model
from .spec import Spec
from .stops import CannotTest

_NEEDS_PACKAGE = re.compile(r"requires the \S+ library|pip install|not found in your environment", re.I)
_WANTS_INPUT = re.compile(
    r"NoneType|required (positional|keyword)|unexpected keyword|(have to|must|should|need to|please) (be )?"
    r"(specif|provid|pass|set|suppl|defin|give)|is required|not (passed|provided|specified)|make sure"
    r"|be (not-)?`?None|'bool' object has no|Expected input batch_size|shape '\[-1|out_indices"
    r"|get_mask_sizes|argument in the config",
    re.I,
)
_ABOUT_SIZES = re.compile(
    r"shape|size|dim|divisible|multiple of|out of (range|bounds)|length|channels|heads|layers|unpack|config", re.I
)


@contextlib.contextmanager
def misfits_skipped(spec: Spec, classes: Classes) -> Iterator[None]:
    """Turns a failure into a skip if the plainest use of the tiny model has it too, and it is about our choices."""
    try:
        yield
    except Exception as error:
        if isinstance(error, ImportError) and _NEEDS_PACKAGE.search(str(error)):
            raise CannotTest("the model needs a package. Add it to `packages`: {}".format(error)) from error
        if spec.model.type and _is_misfit(error, classes):
            raise CannotTest(
                "the workload's sizes or inputs do not fit {} ({}: {}). Set model.config, or use a script".format(
                    classes.model.__name__, type(error).__name__, str(error).strip().split("\n")[0][:200]
                )
            ) from error
        raise


def is_beyond_sizes(error: BaseException) -> bool:
    """Whether no choice of sizes or inputs could have caused it."""
    return isinstance(error, (ImportError, NameError, MemoryError)) or bool(
        re.match(r"module '\S+' has no", str(error))
    )


def _is_misfit(error: Exception, classes: Classes) -> bool:
    if is_beyond_sizes(error):
        return False
    plain, _ = _plain_failure(classes, full_width=False)
    if plain is None or type(plain) is not type(error):
        return False
    if _WANTS_INPUT.search(str(error)) or isinstance(error, (NotImplementedError, OSError)):
        return True
    by_kind = isinstance(error, (AssertionError, LookupError, ZeroDivisionError, StopIteration, TypeError))
    about_sizes = by_kind or bool(_ABOUT_SIZES.search(str(error)))
    wide, on_text = _plain_failure(classes, full_width=True)
    if isinstance(wide, CannotTest):  # It is too large to try.
        return about_sizes
    # If it fails at the same line with its own widths, shrinking is not to blame. Nor are tokens, which always fit.
    return wide is None or place_of(wide) != place_of(plain) or (about_sizes and not on_text)


def _plain_failure(classes: Classes, full_width: bool) -> Tuple[Optional[BaseException], bool]:
    """What one forward pass raises, without anything that the scenario adds, and whether it ran on text."""
    on_text = False
    try:
        model = tiny_model(classes, {}, full_width)
        batch = Inputs(model, classes.task, 16).batch("plain", 2)
        on_text = not any(value.is_floating_point() for value in batch.values())
        with torch.no_grad():
            model(**batch)
    except (Exception, CannotTest) as error:
        return error, on_text
    return None, on_text


def place_of(error: BaseException) -> Tuple[str, int]:
    """Without the folder, since a model's own code is copied to a new one whenever it is loaded."""
    frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
    return os.path.basename(frame.f_code.co_filename), line
