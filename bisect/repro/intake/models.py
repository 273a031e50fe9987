"""Finds the model that a report is about, and the transformers type that stands for it in miniature."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from repro.intake.lines import Fact, Line

# Each type with the pattern of its names, run together in lower case. The first match wins.
_TYPES = {
    "xlm-roberta": "xlmroberta",
    "roberta": "(?:distil)?roberta",
    "distilbert": "distilbert",
    "deberta-v2": "m?debertav[23]",
    "deberta": "deberta",
    "modernbert": "modernbert",
    "albert": "albert",
    "electra": "electra",
    "bert": "bert",
    "mbart": "mbart",
    "bart": "(?:distil)?bart",
    "mt5": "mt5",
    "t5": "(?:flan)?t5",
    "gpt2": "(?:distil)?gpt2|dialogpt",
    "gpt_neox": "gptneox|pythia",
    "gpt_neo": "gptneo",
    "gptj": "gptj",
    "opt": r"opt(?:\d|$)",
    "bloom": "bloom",
    "falcon": r"falcon(?:\d|rw|$)",
    "llama": r"(?:tiny|code|meta)?llama(?!4|.*vision)",
    "mixtral": "mixtral",
    "mistral": r"mistral(?!3|small)",
    "qwen2": r"qwen(?:2|15)(?!.*(?:vl|audio|omni|moe|a\d+b))",
    "qwen3": r"qwen3(?!.*(?:vl|omni|moe|next|a\d+b))",
    "gemma2": "gemma2(?!b)",
    "gemma": "gemma(?:$|[27]b)",
    "phi3": "phi3(?!.*(?:vision|moe))",
    "xlnet": "xlnet",
    "longformer": "longformer",
}
_TASKS = {
    "ForCausalLM": "causal-lm",
    "LMHeadModel": "causal-lm",
    "ForMaskedLM": "masked-lm",
    "ForSeq2SeqLM": "seq2seq",
    "ForConditionalGeneration": "seq2seq",
    "ForSequenceClassification": "classification",
    "Model": "encoder",
}
_EXAMPLES = {
    "clm": "causal-lm",
    "mlm": "masked-lm",
    "glue": "classification",
    "classification": "classification",
    "translation": "seq2seq",
    "summarization": "seq2seq",
}
_CLASS = re.compile(r"\b([A-Z]\w{0,40}?)(For[A-Z]\w{0,40}|LMHeadModel|EncoderModel|Model)(?:\.from_\w+|(?=\())")
_HEAD = re.compile(r"\b[A-Z]\w{0,40}?(For[A-Z]\w{0,40})|\brun_(clm|mlm|glue|classification|translation|summarization)")
_WEIGHTS = re.compile(
    r"(?:from_pretrained\(\s*(?:\w+=)?|\b(?:model|checkpoint|ckpt|repo)\w{0,20} ?= ?)[\"']([\w./-]{2,120})[\"']\)?"
    r"|--(?:pretrained_)?model(?:[_-](?:name|id|path|name_or_path))?[ =][\"']?([\w./-]{2,120})",
    re.I,
)
_TEMPLATE_ANSWER = re.compile(r"^Model(?: I am using \([^)]*\))?: ([\w./-]{2,120})")
_MODELING_FILE = re.compile(r"transformers/(?:models/\w+/)?modeling_(\w+)\.py")
Classes = Sequence[tuple[re.Match[str], Line]]


@dataclass(frozen=True)
class ModelFacts:
    type: Fact[str] | None
    task: Fact[str] | None
    architecture: Fact[str] | None
    """The script's own class, where no task stands for it."""
    weights: Fact[str] | None
    others: tuple[Fact[str], ...]
    """Further kinds of model that the script builds."""


def model_type(name: str) -> str | None:
    squashed = re.sub(r"[^a-z0-9]", "", name.rstrip("/").rpartition("/")[2].lower())
    squashed = re.sub("^tiny(?:random)?(?!llama)", "", squashed)
    return next((kind for kind, pattern in _TYPES.items() if re.match(pattern, squashed)), None)


def find_model(code: Sequence[Line], rest: Sequence[Line]) -> ModelFacts:
    classes = [(match, line) for line in code for match in _CLASS.finditer(line.text)]
    named, weights = _named_by(classes), _weights(code) or _weights(rest)
    kinds = (fact for fact in named if fact.value in _TYPES) if named else _hinted_kinds(weights, rest)
    kind = next(kinds, None)
    others = tuple(fact for fact in named if not kind or fact.value != kind.value)
    task, special = _heads(classes, kind) if named else (_task_of(classes), None)
    return ModelFacts(kind, task or _task(rest), special, weights, others)


def _named_by(classes: Classes) -> list[Fact[str]]:
    """The kinds of model that the classes name. An Auto class names none."""
    named = (Fact(model_type(match[1]) or match[1], line, match[0]) for match, line in classes if match[1] != "Auto")
    return [fact for fact in named if not fact.value.startswith("AutoModel")]


def _hinted_kinds(weights: Fact[str] | None, rest: Sequence[Line]) -> Iterator[Fact[str]]:
    """By the name of the weights, by the files of the traceback, and with no weights by the template or the title."""
    if weights and (kind := model_type(weights.value)):
        yield Fact(kind, weights.line, weights.words)
    for line in rest:
        if (file := _MODELING_FILE.search(line.text)) and (kind := model_type(file[1])):
            yield Fact(kind, line, file[0])
    if not weights:
        words = [(answer[1], line) for line in rest if (answer := _TEMPLATE_ANSWER.match(line.text))]
        words += [(word, line) for line in rest[:1] for word in line.text.split() if word.lower() != "opt"]
        yield from (Fact(kind, line) for word, line in words if (kind := model_type(word)))


def _heads(classes: Classes, kind: Fact[str] | None) -> tuple[Fact[str] | None, Fact[str] | None]:
    """The task of the classes of this kind, or else the class itself where no task stands for it."""
    own = [(match, line) for match, line in classes if kind and model_type(match[1]) == kind.value]
    if task := _task_of(own):
        return task, None
    return None, next((Fact(m[1] + m[2], line, m[0]) for m, line in own if m[2] == "EncoderModel"), None)


def _task_of(classes: Classes) -> Fact[str] | None:
    return next((Fact(_TASKS[match[2]], line, match[0]) for match, line in classes if match[2] in _TASKS), None)


def _weights(lines: Sequence[Line]) -> Fact[str] | None:
    for line, below in zip(lines, (*lines[1:], *lines[-1:]), strict=True):
        text = line.text + below.text if line.text.endswith("from_pretrained(") else line.text
        if match := _WEIGHTS.search(text):
            return Fact(match[1] or match[2], line, match[0])
    return None


def _task(lines: Sequence[Line]) -> Fact[str] | None:
    for line in lines:
        if (head := _HEAD.search(line.text)) and (task := _TASKS.get(head[1]) or _EXAMPLES.get(head[2])):
            return Fact(task, line, head[0])
    return None
