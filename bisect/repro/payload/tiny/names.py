"""Names: of the family that a model's name tells, and of weights as different checkpoints spell them."""

import re
from typing import Iterable, List, Optional

# Well-known models whose name does not hold their type.
_KIN = {
    "vicuna": "llama",
    "alpaca": "llama",
    "tinyllama": "llama",
    "codellama": "llama",
    "smollm": "llama",
    "zephyr": "mistral",
    "qwen": "qwen2",
    "pythia": "gpt_neox",
    "starcoder": "gpt_bigcode",
    "distilgpt2": "gpt2",
    "distilroberta": "roberta",
}


def family_of(name: str, known: Iterable[str]) -> Optional[str]:
    """The longest model type that the name spells in whole words. Its last part counts first."""
    types = set(known)
    spellings = {"".join(_words(each)): each for each in sorted(types)}
    spellings = dict({word: each for word, each in _KIN.items() if each in types}, **spellings)
    for part in reversed(name.split("/")):
        words = _words(part)
        runs = ["".join(words[start:end]) for start in range(len(words)) for end in range(start + 1, len(words) + 1)]
        found = max((run for run in runs if run in spellings), key=len, default=None)
        if found:
            return spellings[found]
    return None


def _words(text: str) -> List[str]:
    """A size, such as the 2b of gemma-2b, is one word, so that it is not taken for a version."""
    return re.findall(r"(?<![a-z\d.])\d+(?:\.\d+)?[bmk](?![a-z])|[a-z]+|\d+", text.lower())


def plain(weight: str, prefix: str) -> str:
    """Without the base model's prefix, and without the old words for a layer norm's weights."""
    weight = weight[len(prefix) + 1 :] if prefix and weight.startswith(prefix + ".") else weight
    return re.sub(r"LayerNorm\.beta$", "LayerNorm.bias", re.sub(r"LayerNorm\.gamma$", "LayerNorm.weight", weight))
