"""What one rank does, in order: take its place, load, check, wrap, train, generate."""

import contextlib
import re
import time
from typing import Any, Iterator, Optional

import torch

from ..snapshot import note_model
from .agreement import check_agreement
from .classes import Classes
from .devices import lacks_gpus, take_place
from .finite import Watch, check_weights
from .group import Group, keep_group
from .job import Job
from .launched import as_launched
from .misfit import misfits_skipped
from .models import classes_of, finished, tiny_model
from .spec import Spec
from .stops import CannotTest
from .strategies import whole, wrap
from .tiny import tiny_sizes
from .uninitialised import poison_empty_tensors, poisoned_allocator


def import_model(spec: Spec) -> Classes:
    if spec.trainer is not None:
        from . import trainer  # noqa: F401

    return classes_of(spec.model)


def run(spec: Spec) -> None:
    classes = import_model(spec)
    spec = as_launched(spec) if spec.accelerate else spec
    # Under emulation accelerate would look for the GPUs, so the workload wraps the model as the config asks.
    accelerated = bool(spec.accelerate) and spec.trainer is None and not lacks_gpus(spec)
    group = take_place(spec, joined_by_library=accelerated or spec.trainer is not None)
    accelerator = arguments = None
    if accelerated:
        import accelerate

        accelerator = accelerate.Accelerator()
        group = group._replace(device=accelerator.device)
    if spec.trainer is not None:
        from . import trainer

        arguments = trainer.training_arguments(spec, group)
    keep_group()
    with _limits_of_emulation_skipped(group):
        job = _loaded(spec, classes, group)
        if arguments is not None:
            wrapped = trainer.train(job, arguments) if spec.steps else job.model
        else:
            wrapped = _train(job, classes, accelerator)
        _finish(job, wrapped)
    group.leave()


def _loaded(spec: Spec, classes: Classes, group: Group) -> Job:
    if "ranks_agree" in spec.checks and spec.strategy not in ("ddp", "fsdp"):
        raise CannotTest("ranks_agree compares ranks. Choose the strategy ddp or fsdp")
    if "finite" in spec.checks:
        poison_empty_tensors()
    torch.manual_seed(spec.seed)
    with poisoned_allocator() if "finite" in spec.checks else contextlib.ExitStack():
        with misfits_skipped(spec, classes):
            model = tiny_model(classes, spec.model.config) if spec.model.type else None
        model, portable = finished(spec, classes, group, model)
    if group.rank == 0:
        note_model(model, "model")
    if "finite" in spec.checks:
        check_weights(model, group, "after loading")
    # With sync_module_states, only rank 0 is meant to hold the weights until the model is wrapped.
    if "ranks_agree" in spec.checks and not spec.strategy_options.get("sync_module_states"):
        check_agreement(model, group, "after loading")
    if spec.strategy != "fsdp" or "outputs_match" in spec.checks:  # FSDP moves each unit as it shards it.
        model.to(group.device)
    job = Job(spec, group, model, classes.task)
    if "finite" in spec.checks:
        job.watch = Watch(model, spec.precision if spec.autocast in (None, "fp32") else spec.autocast, group.emulated)
    if "outputs_match" in spec.checks and group.rank == 0:
        with misfits_skipped(spec, classes):
            job.note_outputs(portable, tiny_sizes(classes) if spec.model.type else {})
    return job


def _train(job: Job, classes: Classes, accelerator: Optional[Any]) -> Any:
    """Returns the wrapped model."""
    spec = job.spec
    job.model.train()
    wrapped = accelerator.prepare(job.model) if accelerator else wrap(spec, job.group, job.model)
    if "ranks_agree" in spec.checks:
        with whole(wrapped):
            check_agreement(job.model, job.group, "after wrapping")
    if not spec.steps:
        return wrapped
    optimiser = job.optimiser(wrapped.parameters())
    optimiser = accelerator.prepare(optimiser) if accelerator else optimiser
    scaled = getattr(accelerator, "scaler", None) is not None
    seconds = []
    # Building a model draws a different amount of randomness in each release. Dropout should not follow that.
    torch.manual_seed(spec.seed + job.group.rank)
    for batch in job.batches(spec.steps):
        started = time.perf_counter()
        with misfits_skipped(spec, classes):
            loss = job.loss(wrapped, job.on_device(batch))
        if not loss.requires_grad:
            raise CannotTest("the outputs of {} have no gradient. Use `steps: 0`".format(classes.model.__name__))
        if accelerator:
            accelerator.backward(loss)
        else:
            loss.backward()
        if job.watch and not scaled:
            job.watch.check_gradients()
        optimiser.step()
        optimiser.zero_grad()
        value = loss.item()  # On a GPU this also waits for the step to end.
        seconds.append(time.perf_counter() - started)
    job.note_metrics(seconds, value)
    return wrapped


def _finish(job: Job, wrapped: Any) -> None:
    spec = job.spec
    if spec.steps and "finite" in spec.checks:
        check_weights(job.model, job.group, "after training")
    if spec.steps and "ranks_agree" in spec.checks:
        with whole(wrapped):
            check_agreement(job.model, job.group, "after training", trained=True)
    if spec.generate is not None:
        with whole(wrapped, recurse=False):
            job.generate()


@contextlib.contextmanager
def _limits_of_emulation_skipped(group: Group) -> Iterator[None]:
    """gloo and the CPU lack dtypes that NCCL and GPUs have. That says nothing about the real devices."""
    try:
        yield
    except RuntimeError as error:
        if group.emulated and re.search("Invalid scalar type|not implemented for '|[Uu]nsupported", str(error)):
            raise CannotTest("emulated devices cannot run this: {}".format(error)) from error
        raise
