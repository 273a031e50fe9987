"""Fetches files from the model hub before the trials, so that every trial sees one revision and needs no network."""

import glob
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from repro import progress
from repro.errors import BadInput, MachineTrouble
from repro.scenario.model import HubFiles
from repro.secrets import redact

# In the hub's patterns * matches / too, so these reach into subfolders.
CONFIG_AND_TOKENIZER = ["*.json", "*.txt", "*.model", "*.jinja", "*.spm", "*.py", "*.tiktoken", "*.codes", "*.vocab"]
_WEIGHTS = ["model*.safetensors", "*model.safetensors", "*model-*-of-*.safetensors"]
_OLD_WEIGHTS = ["*pytorch_model.bin", "*pytorch_model-*-of-*.bin", "*adapter_model.bin"]
_FOR_OTHERS = [f"{name}/*" for name in ("onnx", "openvino", "coreml", "original", "runs", "checkpoint-*", "eval*")]
_MOST_BYTES_TWICE = 3 << 30


def fetch(wanted: HubFiles) -> Path:
    """The snapshot's folder in the hub's own cache. Its name is the revision's hash."""
    from huggingface_hub import errors
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    try:
        with progress.Activity(f"fetching {wanted.name} from the hub"):
            folder = _download(wanted, list(wanted.files) or [*CONFIG_AND_TOKENIZER, *_WEIGHTS])
            old = [] if wanted.files else _old_weights(wanted, folder)
            return _download(wanted, old) if old else folder
    except errors.RevisionNotFoundError:
        raise BadInput(f"{wanted.name} has no revision {wanted.revision}.", "Check `revision`.") from None
    except errors.GatedRepoError:
        raise BadInput(
            f"{wanted.name} is a gated model, and the hub has not let you in.",
            "Accept its terms on its page on the hub, and set HF_TOKEN to a token of that account.",
        ) from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise BadInput(
            f"{wanted.name} is neither a folder nor a model that the hub shows you.",
            "Check the name, or set HF_TOKEN if it is private. For a tiny random model, write `model: {type: NAME}`.",
        ) from None
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        reason = redact(str(error)).partition("\n")[0]
        raise MachineTrouble(
            f"The model hub did not deliver {wanted.name}: {reason}",
            "Check the name, the network and HF_ENDPOINT. The same command then resumes.",
        ) from None


def _old_weights(wanted: HubFiles, folder: Path) -> list[str]:
    """Patterns of the .bin files. Releases from before 2023 read no others, but a large model is not fetched twice."""
    from huggingface_hub import HfApi

    try:
        listed = HfApi().model_info(wanted.name, revision=folder.name, files_metadata=True).siblings or []
    except Exception:  # The hub is out of reach, and the cache has served so far.
        return [] if any(folder.rglob("*.safetensors")) else _OLD_WEIGHTS
    sizes = {file.rfilename: file.size or 0 for file in listed if _is_old_weights(file.rfilename)}
    twice = {name for name in sizes if any((folder / PurePosixPath(name).parent).glob("*.safetensors"))}
    if sum(sizes[name] for name in twice) <= _MOST_BYTES_TWICE:
        return list(map(glob.escape, sizes))
    progress.note(f"{wanted.name} also has its weights as .bin files. If old releases need them, list them in `files`.")
    return [glob.escape(name) for name in sizes if name not in twice]


def _is_old_weights(name: str) -> bool:
    return any(fnmatch(name, each) for each in _OLD_WEIGHTS) and not any(fnmatch(name, each) for each in _FOR_OTHERS)


def _download(wanted: HubFiles, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    ignored = None if wanted.files else _FOR_OTHERS
    return Path(
        snapshot_download(wanted.name, revision=wanted.revision, allow_patterns=patterns, ignore_patterns=ignored)
    )
