"""Takes the steps through transformers' Trainer, whose arguments have been renamed many times."""

import inspect
import os
import time
from typing import Any, Dict, List

import transformers

from .devices import autocast
from .group import Group, join
from .inputs import LABEL_KEYS
from .job import Examples, Job
from .spec import Spec
from .stops import CannotTest

_SAME_ARGUMENT = (("eval_strategy", "evaluation_strategy"), ("use_cpu", "no_cuda"), ("ddp_backend", "xpu_backend"))


def training_arguments(spec: Spec, group: Group) -> Any:
    """Making these joins the process group, so they are made before the model, as in a user's script."""
    if not hasattr(transformers, "TrainerCallback"):
        raise CannotTest("the workload needs a Trainer with callbacks, and this release has none")
    accepted = inspect.signature(transformers.TrainingArguments.__init__).parameters
    loader = spec.dataloader or {"workers": 0, "pin_memory": False}
    on_cpu = group.device.type == "cpu"
    defaults: Dict[str, Any] = {
        "output_dir": "trainer",
        "max_steps": max(spec.steps, 1),
        "per_device_train_batch_size": spec.batch_size,
        "seed": spec.seed,
        "report_to": [],
        "save_strategy": "no",
        "disable_tqdm": True,
        "remove_unused_columns": False,
        "dataloader_num_workers": loader["workers"],
        "dataloader_pin_memory": loader["pin_memory"],
        "use_cpu": on_cpu,
    }
    if spec.strategy in ("ddp", "fsdp"):
        defaults.update(
            local_rank=int(os.environ.get("LOCAL_RANK", "0")), ddp_backend="gloo" if on_cpu else spec.backend
        )
    needed = _needed(spec, group)
    values = {_spelled(key, accepted): value for key, value in [*defaults.items(), *needed.items()]}
    unknown = [key for key in needed if _spelled(key, accepted) not in accepted]
    if unknown:
        raise CannotTest("TrainingArguments has no {} in this release".format(unknown[0]))
    if on_cpu and spec.strategy == "ddp" and "ddp_backend" not in accepted:
        join("gloo")  # These releases start only MPI or oneCCL on the CPU, but use a group that is there.
    arguments = transformers.TrainingArguments(**{key: value for key, value in values.items() if key in accepted})
    arguments.device  # noqa: B018  Old releases set their devices up on first use.
    if spec.strategy == "data_parallel":
        arguments._n_gpu = spec.world_size
    elif spec.strategy == "single" and not on_cpu:
        arguments._n_gpu = 1
    if group.size > 1 and getattr(arguments, "world_size", group.size) != group.size:
        raise CannotTest("this release's Trainer does not run several ranks on " + group.device.type)
    return arguments


def _needed(spec: Spec, group: Group) -> Dict[str, Any]:
    """The arguments without which the run would not be the scenario's."""
    needed = dict(spec.trainer or {})
    if spec.strategy == "fsdp" and not spec.accelerate:
        if group.device.type == "cpu":
            raise CannotTest("Trainer shards a model only on GPUs")
        needed.setdefault("fsdp", "full_shard")
    if spec.autocast in ("fp16", "bf16") and not group.emulated:
        needed.setdefault(spec.autocast, True)
    return needed


def _spelled(key: str, accepted: Any) -> str:
    names = next((names for names in _SAME_ARGUMENT if key in names), ())
    return next((name for name in (key, *names) if name in accepted), key)


def train(job: Job, arguments: Any) -> Any:
    """Returns the model as Trainer wrapped it."""
    spec = job.spec
    per_step = arguments.train_batch_size * arguments.gradient_accumulation_steps * job.group.size
    examples = Examples(job.inputs, str(spec.seed), arguments.max_steps * per_step)
    if not any(key in examples[0] for key in LABEL_KEYS):
        raise CannotTest("Trainer needs a model with a loss. Choose a task other than encoder")
    times: List[float] = []

    class Clock(transformers.TrainerCallback):  # type: ignore[misc]
        def on_step_begin(self, *args: Any, **kwargs: Any) -> None:
            times.append(time.perf_counter())

        def on_step_end(self, *args: Any, **kwargs: Any) -> None:
            times[-1] = time.perf_counter() - times[-1]

    class Checked(transformers.Trainer):  # type: ignore[misc]
        def training_step(self, *args: Any, **kwargs: Any) -> Any:
            loss = super().training_step(*args, **kwargs)
            if job.watch:
                job.watch.check_forward(loss)
                if not arguments.fp16:  # A loss scaler overflows on purpose.
                    job.watch.check_gradients()
            return loss

    trainer = Checked(
        model=job.model, args=arguments, train_dataset=examples, eval_dataset=examples, callbacks=[Clock()]
    )
    # Trainer starts autocast itself, except on devices that it cannot see.
    with autocast(spec if job.group.emulated else spec._replace(autocast=None), job.group):
        result = trainer.train()
    job.note_metrics(times, result.training_loss)
    return getattr(trainer, "model_wrapped", job.model)
