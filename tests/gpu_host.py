"""A stand-in for a machine with GPUs: nvidia-smi's report, and PyTorch's index with toy builds of torch."""

import os
import sys
from urllib.parse import unquote

from tests.loopback_index import Index

A100, V100, H100, B200 = ("NVIDIA A100", "8.0"), ("Tesla V100-SXM2", "7.0"), ("NVIDIA H100", "9.0"), ("B200", "10.0")
# Each driver's newest CUDA.
DRIVERS = {"470.82.01": "11.4", "535.54.03": "12.2", "580.65.06": "13.0"}

_NVIDIA_SMI = """#!{python} -IS
import sys
driver, cuda, cards = {driver!r}, {cuda!r}, {cards!r}
asked = " ".join(sys.argv[1:])
if "compute_cap" in asked and driver < "510":
    print('Field "compute_cap" is not a valid field to query.')
    sys.exit(2)
for number, (name, capability) in enumerate(cards):
    facts = dict(uuid=f"GPU-{{number}}a", driver_version=driver, name=name, compute_cap=capability)
    if asked == "-L":
        print(f"GPU {{number}}: {{name}} (UUID: {{facts['uuid']}})")
    elif asked:
        print(", ".join(facts[field] for field in sys.argv[1].partition("=")[2].split(",")))
if not asked:
    print(f"| NVIDIA-SMI {{driver}}    Driver Version: {{driver}}    CUDA Version: {{cuda}}     |")
"""

# As the real one, it only warns of an old driver until something needs the GPU.
_TORCH = """
import os, warnings
CUDA = {cuda!r}
OLD = "The NVIDIA driver on your system is too old (found version 11040)."

def _driver_is_too_old():
    return int(os.environ["STAND_IN_CUDA"].partition(".")[0]) < CUDA[0]

def has_gpu():
    if CUDA and _driver_is_too_old():
        warnings.warn("CUDA initialization: " + OLD)
        return False
    return bool(CUDA) and os.environ.get("CUDA_VISIBLE_DEVICES") != ""

def use_gpu():
    assert CUDA, "Torch not compiled with CUDA enabled"
    if _driver_is_too_old():
        raise RuntimeError(OLD)
    __import__("nvidia_cuda_runtime_cu%d" % CUDA[0])
"""


def with_gpus(folder, driver, *cards):
    """The variables under which this machine seems to have these cards."""
    folder.mkdir(exist_ok=True)
    program = folder / "nvidia-smi"
    program.write_text(_NVIDIA_SMI.format(python=sys.executable, driver=driver, cuda=DRIVERS[driver], cards=cards))
    program.chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}", "STAND_IN_CUDA": DRIVERS[driver]}


class TorchIndex:
    """/whl/PART/NAME/ lists a part's files. Every other page is answered with 403, as by the real one."""

    def __init__(self, pypi):
        self.pypi, self.server = pypi, Index(html=True)
        self.url = f"{self.server.root}/whl"
        self.server.meddle = self._answer
        self.blocks_wheels = False

    def publish(self, version, plain, others=(), code="", requires=()):
        """The plain build, for the CUDA `plain`, goes to the package index. `others` are such as cpu and cu118."""
        self._add(self.pypi, version, plain, code, requires)
        for label in others:
            cuda = None if label == "cpu" else (int(label[2:-1]), int(label[-1]))
            self._add(self.server, f"{version}+{label}", cuda, code, ())

    def _add(self, index, version, cuda, code, requires):
        if cuda:
            runtime, release = f"nvidia-cuda-runtime-cu{cuda[0]}", f"{cuda[0]}.{cuda[1]}.1"
            if not any(release in each.filename for each in self.pypi.uploads.get(runtime, ())):
                self.pypi.add(runtime, release)
            requires = [*requires, f"{runtime}=={release}"]
        index.add("torch", version, _TORCH.format(cuda=cuda) + code, requires=requires)

    def _answer(self, request):
        path = unquote(request.path)
        if path.startswith("/files/"):
            return self.blocks_wheels and not request.answer(200, "text/html", b"Blocked by your administrator")
        part = path.strip("/").split("/")[-2:][0]
        status, kind, page = self.server.content(path)
        lines = [line for line in page.splitlines() if f"+{part}-".encode() in line]
        request.answer(*((status, kind, b"\n".join(lines)) if lines else (403, "application/xml", b"AccessDenied")))
        return True
