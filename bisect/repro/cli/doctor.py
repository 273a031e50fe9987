"""`repro doctor`."""

import json
from dataclasses import asdict

import typer

from repro.cli import options as shared
from repro.errors import MachineTrouble


def command(as_json: shared.Json = False) -> None:
    """Say what this machine can run, and how to get the rest. The status is 3 if it can run nothing."""
    from repro.runners.health import examine

    checks = examine()
    is_broken = any(check.state == "broken" for check in checks)
    if as_json:
        status = "machine_trouble" if is_broken else "passed"
        print(json.dumps({"format": 1, "status": status, "checks": list(map(asdict, checks))}))
    else:
        width = max(len(check.name) for check in checks)
        for check in checks:
            print(f"{check.state:<7}  {check.name:<{width}}  {check.found}")
            if check.remedy:
                print(f"{'':<{width + 11}}{check.remedy}")
    raise typer.Exit(MachineTrouble.exit_status if is_broken else 0)
