"""Fetches files from the model hub before the trials, so that every trial sees one revision and needs no network."""

from fnmatch import fnmatch
from pathlib import Path

from repro import progress
from repro.errors import BadInput, MachineTrouble
from repro.scenario.model import HubFiles
from repro.secrets import redact

_SMALL_FILES = ["*.json", "*.txt", "*.model"]


def fetch(wanted: HubFiles) -> Path:
    """The snapshot's folder in the hub's own cache. Its name is the revision's hash."""
    from huggingface_hub import errors
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    try:
        with progress.Activity(f"fetching {wanted.name} from the hub"):
            folder = _download(wanted, list(wanted.files) or [*_SMALL_FILES, "model*.safetensors"])
            if not wanted.files and not any(fnmatch(file.name, "*.safetensors") for file in folder.iterdir()):
                folder = _download(wanted, [*_SMALL_FILES, "pytorch_model*.bin"])
            return folder
    except errors.RevisionNotFoundError:
        raise BadInput(f"{wanted.name} has no revision {wanted.revision}.", "Check `revision`.") from None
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


def _download(wanted: HubFiles, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download

    ignored = None if wanted.files else ["*/*"]
    return Path(
        snapshot_download(wanted.name, revision=wanted.revision, allow_patterns=patterns, ignore_patterns=ignored)
    )
