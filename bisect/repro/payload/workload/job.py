"""A model on its device, with its batches and checks: what every way of training works on."""

import inspect
import statistics
from typing import Any, Dict, Iterable, List, Optional

import torch

from ..notes import note
from .devices import autocast
from .finite import Watch
from .group import Group
from .inputs import LABEL_KEYS, Batch, Inputs, moved
from .outputs import sketch, sketch_forward
from .spec import Spec
from .stops import CannotTest
from .tensors import floats_in, precision_of

_NEW_TOKENS = 4
_LEARNING_RATE = 1e-3


class Examples(torch.utils.data.Dataset):  # type: ignore[misc]
    """Single examples, for a DataLoader to collate."""

    def __init__(self, inputs: Inputs, key: str, count: int) -> None:
        self._inputs, self._key, self._count = inputs, key, count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Batch:
        return {name: value[0] for name, value in self._inputs.batch("{} {}".format(self._key, index), 1).items()}


class Job:
    def __init__(self, spec: Spec, group: Group, model: Any, task: str) -> None:
        self.spec = spec
        self.group = group
        self.model = model
        self.inputs = Inputs(model, task, spec.sequence_length)
        self.watch: Optional[Watch] = None
        self._dtype = next(p.dtype for p in model.parameters() if p.is_floating_point())

    def on_device(self, batch: Batch) -> Batch:
        return moved(batch, self.group.device, self._dtype)

    def batches(self, count: int) -> Iterable[Batch]:
        spec = self.spec
        size = spec.batch_size * (spec.world_size if spec.strategy == "data_parallel" else 1)
        key = "{} {}".format(spec.seed, self.group.rank)
        if spec.dataloader is None:
            return (self.inputs.batch("{} {}".format(key, step), size) for step in range(count))
        loader: Iterable[Batch] = torch.utils.data.DataLoader(
            Examples(self.inputs, key, count * size),
            batch_size=size,
            num_workers=spec.dataloader["workers"],
            pin_memory=spec.dataloader["pin_memory"],
        )
        return loader

    def optimiser(self, parameters: Any) -> Any:
        classes = {name.lower(): member for name, member in vars(torch.optim).items() if isinstance(member, type)}
        if self.spec.optimizer.lower() not in classes:
            raise CannotTest("torch.optim has no " + self.spec.optimizer)
        return classes[self.spec.optimizer.lower()](parameters, lr=_LEARNING_RATE)

    def loss(self, wrapped: Any, batch: Batch) -> Any:
        with autocast(self.spec, self.group):
            output = wrapped(**batch)
        return self.checked_loss(output, batch)

    def checked_loss(self, output: Any, batch: Batch) -> Any:
        tensors = list(floats_in(output))
        if any(key in batch for key in LABEL_KEYS):
            loss = tensors[0].float().mean()
        else:  # Every output counts, so that DDP finds no parameter unused.
            terms = [tensor.float() for tensor in tensors if tensor.requires_grad] or [tensors[0].float()]
            loss = sum(term.clamp(min=-1e4).pow(2).mean() for term in terms)
        if self.watch:
            self.watch.check_forward(loss)
        return loss

    def note_metrics(self, seconds: List[float], loss: float) -> None:
        if self.group.rank == 0 and seconds:
            # The first step also pays for allocations and for choosing kernels.
            note("metric", name="step_time", value=statistics.median(seconds[1:] or seconds))
            note("metric", name="loss", value=loss)

    def generate(self) -> List[List[int]]:
        model, main_key = self.model, self.inputs.main_key
        if not hasattr(model, "generate") or not getattr(model, "can_generate", model.get_output_embeddings)():
            raise CannotTest("{} cannot generate. Choose the task causal-lm or seq2seq".format(type(model).__name__))
        batch = self.on_device(self.inputs.batch(str(self.spec.seed), self.spec.batch_size, labelled=False))
        options: Dict[str, Any] = {"do_sample": False, **(self.spec.generate or {})}
        if "max_length" not in options:
            options.setdefault("max_new_tokens", _NEW_TOKENS)
        accepted = inspect.signature(model.generate).parameters
        if "max_new_tokens" in options and not {"max_new_tokens", "generation_config"} & set(accepted):
            prompt = 1 if getattr(model.config, "is_encoder_decoder", False) else self.spec.sequence_length
            options["max_length"] = prompt + options.pop("max_new_tokens")
        if "attention_mask" in batch:
            options["attention_mask"] = batch["attention_mask"]
        model.eval()
        with torch.no_grad(), autocast(self.spec, self.group):
            result = model.generate(batch[main_key], **options)
        if self.watch:
            self.watch.check_forward()
        tokens: List[List[int]] = getattr(result, "sequences", result).tolist()
        return tokens

    def note_outputs(self, portable: Dict[str, List[int]], sizes: Dict[str, Any]) -> None:
        spec = self.spec
        given = self.inputs.batch(str(spec.seed), spec.batch_size, labelled=False)
        batch = self.on_device(given)
        self.model.eval()
        with torch.no_grad(), autocast(spec, self.group):
            sketches = sketch_forward(self.model, lambda: self.model(**batch))
        precisions = {spec.precision, spec.autocast or "fp32", precision_of(self._dtype)}
        precision = next(name for name in ("bf16", "fp16", "fp32") if name in precisions)
        # In a lower precision, or with sampling, rounding alone changes which token wins.
        exact = spec.generate is not None and precision == "fp32" and not spec.generate.get("do_sample")
        note(
            "outputs",
            precision=precision,
            tolerance=spec.tolerance,
            weights=portable,
            sizes=sizes,
            inputs={name: sketch(value) for name, value in given.items() if name != "attention_mask"},
            generated=self.generate() if exact else None,
            **sketches,
        )
