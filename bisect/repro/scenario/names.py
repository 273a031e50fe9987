"""The names by which reports and imports call packages."""

import re

_ALIASES = {
    "pytorch": "torch",
    "pytorch-cpu": "torch",
    "pytorch-gpu": "torch",
    "transformer": "transformers",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "pil": "pillow",
    "cv2": "opencv-python",
    "yaml": "pyyaml",
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
    "google-protobuf": "protobuf",
    "hf-hub": "huggingface-hub",
}
# An import outside this list becomes a requirement only if the report lists it. It may be the reporter's own module,
# and whatever the index holds under that name is a stranger's code.
WELL_KNOWN = frozenset(
    re.findall(
        r"\S+",
        """accelerate beautifulsoup4 bitsandbytes datasets deepspeed diffusers einops evaluate fastapi flask flax
        huggingface-hub jax jaxlib jinja2 keras librosa lightgbm lightning matplotlib networkx nltk numba numpy onnx
        onnxruntime opencv-python optimum packaging pandas peft pillow polars protobuf psutil pyarrow pydantic pytest
        python-dateutil pytorch-lightning pyyaml requests safetensors scikit-image scikit-learn scipy
        sentence-transformers sentencepiece setuptools soundfile spacy tensorboard tensorboardx tensorflow tiktoken
        timm tokenizers torch torchaudio torchmetrics torchvision tqdm transformers triton trl vllm werkzeug xarray
        xformers xgboost""",
    )
)
# The modules that Python has dropped.
ONCE_STANDARD = frozenset(
    re.findall(
        r"\S+",
        """aifc asynchat asyncore audioop binhex cgi cgitb chunk crypt distutils formatter imghdr imp lib2to3 mailcap
        nis nntplib ossaudiodev parser pipes smtpd sndhdr spwd sunau symbol telnetlib uu xdrlib""",
    )
)
# What torch and transformers import whenever it is installed.
CORE = ("torch", "transformers", "accelerate", "tokenizers", "huggingface-hub", "safetensors", "numpy")
# Each release of the key needs its own releases of these, so a pin would leave one point that installs.
TIED = {
    "transformers": ("tokenizers",),
    "torch": ("torchvision", "torchaudio", "torchtext", "triton", "xformers"),
    "jax": ("jaxlib",),
    "pydantic": ("pydantic-core",),
}


def package_name(word: str) -> str:
    name = re.sub(r"[-_. ]+", "-", word.lower()).strip("-")
    return _ALIASES.get(name, name)
