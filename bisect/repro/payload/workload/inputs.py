"""Makes up a batch for a model, from what its `forward` accepts. It depends only on the config's sizes and a key."""

import inspect
from typing import Any, Dict, Optional, Tuple

import torch

from .tensors import integers, uniform
from .tiny import vocabulary_of

LABEL_KEYS = ("labels", "masked_lm_labels", "lm_labels")
_MAIN_KEYS = ("input_ids", "pixel_values", "pixel_values_videos", "input_values", "input_features")
_AUDIO_SAMPLES = 8000
_AUDIO_FRAMES = 128

Batch = Dict[str, Any]


class Inputs:
    def __init__(self, model: Any, task: str, length: int) -> None:
        self._config = model.config
        self._task = task
        self._length = length
        self._accepted = inspect.signature(model.forward).parameters
        declared = getattr(model, "main_input_name", None)
        usable = [key for key in (declared, *_MAIN_KEYS) if key in _MAIN_KEYS and key in self._accepted]
        self.main_key: str = usable[0] if usable else "input_ids"

    def batch(self, key: str, size: int, labelled: bool = True) -> Batch:
        batch = {name: self._input(name, key, size) for name in self._input_keys()}
        if "input_ids" in batch and "attention_mask" in self._accepted:
            batch["attention_mask"] = torch.ones_like(batch["input_ids"])
        if "input_features" in batch and "input_features_mask" in self._accepted:
            batch["input_features_mask"] = torch.ones(size, max(batch["input_features"].shape[1:]), dtype=torch.long)
        if "input_features" in batch and self._task == "ctc" and "attention_mask" in self._accepted:
            batch["attention_mask"] = torch.ones(batch["input_features"].shape[:2], dtype=torch.long)
        if getattr(self._config, "is_encoder_decoder", False) and self._takes_decoder_tokens(labelled):
            batch["decoder_input_ids"] = self._tokens(key + "decoder", size)
        label_key = next((name for name in LABEL_KEYS if name in self._accepted), None)
        labels = self._labels(key, size, batch) if labelled and label_key else None
        if label_key and labels is not None:
            batch[label_key] = labels
        return batch

    def _input_keys(self) -> Tuple[str, ...]:
        required = [key for key, p in self._accepted.items() if key in _MAIN_KEYS and p.default is p.empty]
        # Two towers need an input each. A language model that sees images through a token runs on text alone.
        towers = not any(
            hasattr(self._config, key) for key in ("image_token_id", "image_token_index", "audio_token_id")
        )
        towers = towers and (self._part("vision") or self._part("audio"))
        both = [key for key in _MAIN_KEYS if key in self._accepted] if towers and self._part("text") else []
        return tuple(sorted({self.main_key, *required, *both} - ({"pixel_values_videos"} if both else set())))

    def _takes_decoder_tokens(self, labelled: bool) -> bool:
        # Making them from the labels is the library's job, and so under test.
        derived = labelled and self._task == "seq2seq" and "labels" in self._accepted
        return not derived and "decoder_input_ids" in self._accepted and self._task != "classification"

    def _input(self, name: str, key: str, size: int) -> Any:
        if name == "input_ids":
            tokens = self._tokens(key, size)
            last = getattr(self._config, "eos_token_id", None)
            # The classifier of an encoder-decoder reads the state at this token.
            if self._task == "classification" and isinstance(last, int):
                tokens[tokens == last] = last + 1
                tokens[:, -1] = last
            return tokens
        shape = self._image_shape() if name.startswith("pixel") else self._audio_shape(name)
        # A pattern is repeated across a large batch, which would be slow to hash.
        examples = uniform(key + name, (min(size, 2), *shape))
        return examples.repeat((size + 1) // 2, *[1] * len(shape))[:size]

    def _tokens(self, key: str, size: int, length: Optional[int] = None) -> Any:
        # Special tokens are the first few, and in a tiny vocabulary the last quarter.
        high = (vocabulary_of(self._config) or 32) * 3 // 4
        return integers(key, (size, length or self._length), min(4, high - 1), high)

    def _labels(self, key: str, size: int, batch: Batch) -> Any:
        if self._task in ("causal-lm", "masked-lm") and "input_ids" in batch:
            return batch["input_ids"].clone()
        if self._task in ("seq2seq", "ctc"):
            return self._tokens(key + "labels", size, 2 if self._task == "ctc" else None)
        if self._task != "classification":
            return None
        classes = getattr(self._config, "num_labels", 2)
        if classes == 1:
            return uniform(key + "labels", (size,))
        if getattr(self._config, "problem_type", None) in ("multi_label_classification", "regression"):
            return integers(key + "labels", (size, classes), 0, 2).float()
        return integers(key + "labels", (size,), 0, classes)

    def _part(self, kind: str) -> Any:
        return getattr(self._config, kind + "_config", None)

    def _size(self, kind: str, *keys: str) -> Any:
        parts = (self._part(kind), self._config, getattr(self._config, "encoder", None), self._part("encoder"))
        sizes = (getattr(part, key, None) for part in (*parts, self._part("backbone")) for key in keys)
        return next(filter(None, sizes), None)

    def _image_shape(self) -> Tuple[int, ...]:
        side = self._size("vision", "image_size", "crop_size") or 224
        sides = tuple(side)[-2:] if isinstance(side, (list, tuple)) else (side, side)
        frames = self._size("vision", "num_frames", "frames_per_clip")
        return (*([frames] if frames else []), self._size("vision", "num_channels") or 3, *sides)

    def _audio_shape(self, name: str) -> Tuple[int, ...]:
        bins = self._size("audio", "num_mel_bins", "input_feat_per_channel", "feature_projection_input_dim")
        if name == "input_values":
            if bins and self._size("audio", "time_stride"):
                return (self._size("audio", "max_length"), bins)
            channels = self._size("audio", "audio_channels") or (1 if self._size("audio", "codebook_size") else 0)
            return (channels, _AUDIO_SAMPLES) if channels else (_AUDIO_SAMPLES,)
        positions = self._size("audio", "max_source_positions")
        if positions and self._size("audio", "num_mel_bins"):
            return (bins, 2 * positions)  # Whisper's layout, with a convolution that halves the frames.
        return (_AUDIO_FRAMES, bins or 80)


def moved(batch: Batch, device: Any, dtype: Any) -> Batch:
    return {key: value.to(device, dtype if value.is_floating_point() else value.dtype) for key, value in batch.items()}
