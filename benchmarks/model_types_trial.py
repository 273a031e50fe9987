"""Runs the workload on the named model types, or on all that this transformers knows. model_types.py starts it."""

import contextlib
import json
import os
import resource
import sys
import tempfile
import traceback

CPU_SECONDS = 45


def attempt(workload, spec):
    """The exit status of one forked rank, and its notes."""
    with tempfile.TemporaryDirectory() as folder:
        pid = os.fork()
        if pid == 0:
            os.chdir(folder)
            os.environ["REPRO_NOTES"] = folder
            resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            status = 0
            try:
                workload.run_rank(spec)
            except SystemExit:
                status = 125
            except BaseException:
                workload.note("failure", reason=traceback.format_exc().strip().splitlines()[-1])
                status = 1
            os._exit(status)
        ending = os.waitpid(pid, 0)[1]
        notes = []
        with contextlib.suppress(OSError), open(os.path.join(folder, f"{pid}.notes")) as file:
            notes = [json.loads(line) for line in file]
    return os.WEXITSTATUS(ending) if os.WIFEXITED(ending) else None, notes


def main(source, spec_text, output, *wanted):
    sys.path.append(source)
    import torch
    import transformers

    from repro.payload.workload import main as workload

    spec = json.loads(spec_text)
    for name in workload.shared_modules(spec):
        with contextlib.suppress(ImportError):
            __import__(name)
    workload.prepare(spec)
    results = {}
    for model_type in [name for name in list(transformers.CONFIG_MAPPING.keys()) if not wanted or name in wanted]:
        status, notes = attempt(workload, dict(spec, model=dict(spec["model"], type=model_type)))
        results[model_type] = [status, next((note["reason"] for note in notes if "reason" in note), "")]
        with open(output, "w") as file:
            json.dump({"transformers": transformers.__version__, "torch": torch.__version__, "types": results}, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
