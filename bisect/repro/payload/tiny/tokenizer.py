"""A tokenizer with one token for each byte, for a model whose own is out of reach."""

import os
from typing import Dict, List

from . import shelf

SPECIAL = {"pad": "<pad>", "bos": "<s>", "eos": "</s>", "unk": "<unk>", "mask": "[MASK]"}
SIZE = len(SPECIAL) + 256
_CHAT = (
    "{% for message in messages %}{{ message['role'] }}: {{ message['content'] }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}assistant: {% endif %}"
)


def save(folder: str) -> None:
    tokens = [*SPECIAL.values(), *_letters()]
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    by_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    unset = dict.fromkeys(("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix"))
    whole: Dict[str, object] = {
        "version": "1.0",
        **dict.fromkeys(("truncation", "padding", "normalizer", "post_processor")),
        "added_tokens": [dict(plain, id=tokens.index(text), content=text, special=True) for text in SPECIAL.values()],
        "pre_tokenizer": by_bytes,
        "decoder": by_bytes,
        "model": dict(unset, type="BPE", vocab={text: number for number, text in enumerate(tokens)}, merges=[]),
    }
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", "attention_mask"],
        "chat_template": _CHAT,
        **{role + "_token": text for role, text in SPECIAL.items()},
    }
    shelf.write(os.path.join(folder, "tokenizer.json"), whole)
    shelf.write(os.path.join(folder, "tokenizer_config.json"), settings)
    shelf.write(os.path.join(folder, "preprocessor_config.json"), {})  # The family's processor then takes its defaults.


def _letters() -> List[str]:
    """In the byte-level alphabet a visible byte is its own letter, and the others count on from U+0100."""
    visible = [byte for byte in range(256) if chr(byte).isprintable() and chr(byte) != " "]
    return [*map(chr, visible), *(chr(256 + number) for number in range(256 - len(visible)))]
