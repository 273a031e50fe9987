"""Warm parents: what one may import ahead, and which locks it may then serve."""

import ast
import threading
from contextlib import suppress
from dataclasses import dataclass, field

from repro.envs.environments import Environment
from repro.runners.agents import Agent
from repro.runners.job import Job

# Libraries whose import takes long enough to be worth a shortcut, and is known to survive a fork.
_WORTH_IMPORTING_AHEAD = {"torch", "torchvision", "torchaudio", "scipy", "pandas", "sklearn", "matplotlib", "sympy"}
# What a library imports whatever it is asked for, when it is installed.
_DRAWN_IN = {
    "transformers": ("torch",),
    "accelerate": ("torch",),
    "diffusers": ("torch",),
    "sklearn": ("scipy.sparse",),
}


@dataclass(eq=False)
class Parent:
    key: str
    environment: Environment
    agent: Agent | None = None
    names: frozenset[str] | None = None
    """The top-level names on which its imports depended. None until they are done."""
    forks: bool = False
    """Whether trials may be forked from it. Otherwise it only starts new interpreters."""
    users: int = 0
    ready: threading.Event = field(default_factory=threading.Event)

    def serves(self, environment: Environment) -> bool:
        if self.agent is None or not self.agent.alive:
            return False
        if not self.forks or environment.path == self.environment.path:
            return True
        names = (self.names or frozenset()) | environment.startup_hooks | self.environment.startup_hooks
        return all(environment.provider(name) == self.environment.provider(name) for name in names)


def modules_ahead(job: Job, environment: Environment) -> list[str]:
    """The heavy libraries that a script imports before it does anything else, so nothing that it sets is missed."""
    project = job.inputs.project
    if not project or not job.inputs.script or "PYTHONPATH" in job.scenario.env:
        return []
    script = project.root / project.workdir / job.inputs.script
    own = set(environment.modules_of(job.subject)) if job.subject else set()
    ahead: list[str] = []
    for name in _leading_imports(job.inputs.code or (script.read_bytes() if script.is_file() else b"")):
        top = name.partition(".")[0]
        if top not in own and ((script.parent / top).is_dir() or (script.parent / f"{top}.py").exists()):
            break  # The user's own module may set what the libraries read.
        ahead += [name, *_DRAWN_IN.get(top, ())]
    tops = {name: name.partition(".")[0] for name in ahead}
    worth = _WORTH_IMPORTING_AHEAD | own & {"transformers"} if keeps_subject(job) else _WORTH_IMPORTING_AHEAD - own
    return [name for name, top in tops.items() if top in worth and environment.provider(top)]


def keeps_subject(job: Job) -> bool:
    """Shrinking runs many scripts on the same two locks, so each has a parent. `tiny` has to see the import itself."""
    return job.inputs.edited is not None and not job.scenario.tiny


def _leading_imports(source: str | bytes) -> list[str]:
    names: list[str] = []
    with suppress(SyntaxError, ValueError, RecursionError):
        for statement in ast.parse(source).body:
            if isinstance(statement, ast.Import):
                names += [alias.name for alias in statement.names]
            elif isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
                names.append(statement.module)
            elif not isinstance(
                statement.value if isinstance(statement, ast.Expr) else statement, ast.Constant | ast.Pass
            ):
                break
    return names
