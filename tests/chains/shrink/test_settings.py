from repro.chains.shrink import packages, settings
from repro.envs.lock import Lock, Pin
from repro.verdict.failure import Failure
from tests.chains.shrink.memory import MemoryBench, case_of, program_of
from tests.engine.memory import TARGET

FAILS = (Failure("exception", "RuntimeError", "Invalid scalar type"),), []
BIG = {"model": {"type": "gpt2", "config": {"n_layer": 12, "use_cache": False}}, "strategy": "ddp", "world_size": 8}


def smaller(fails, **keys):
    def behaviour(case, is_bad):
        return FAILS if is_bad and fails(case.scenario) else ((), [{"kind": "model", "config": {"n_embd": "64"}}])

    bench = MemoryBench(case_of(**keys), behaviour)
    sizes = settings.shrink_settings(bench)
    return bench.case.scenario, {name: bad for name, (_, bad) in settings.needed_settings(bench.case, sizes).items()}


def test_sizes_fall_to_the_fewest_that_fail_and_those_are_named():
    def fails(scenario):
        return scenario.size >= 3 and scenario.model.config["n_layer"] >= 2 and scenario.steps >= 37

    scenario, needed = smaller(fails, **BIG, steps=500, precision="bf16", env={"A": "1"})
    assert scenario.model.config == {"n_layer": 2, "n_embd": 1}
    assert (scenario.precision, scenario.env, scenario.batch_size) == ("fp32", {}, 1)
    assert needed == {"strategy": "ddp", "world_size": 3, "steps": 37, "model.config.n_layer": 2}


def test_a_failure_that_needs_no_ranks_loses_its_strategy():
    scenario, needed = smaller(
        lambda each: each.precision == "fp16" and "B" in each.env, **BIG, precision="fp16", env={"A": "1", "B": "2"}
    )
    assert (scenario.strategy, scenario.size, scenario.steps) == ("single", 1, 0)
    assert needed == {"precision": "fp16", "env.B": "2"}


def test_a_scripts_options_go_with_their_values():
    scenario, _ = smaller(lambda each: "--b" in each.args, script="main.py", args=["--a", "1", "--b", "2", "-v"])
    assert scenario.args == ("--b", "2")


def test_a_package_stays_without_the_one_that_brought_it():
    others = [Pin("frames", "1", needs=("arrays", "zones")), *(Pin(name, "1") for name in ("arrays", "zones", "plots"))]
    locks = [Lock.of(TARGET, [Pin("shrinkee", version), *others]) for version in "12"]

    def behaviour(case, is_bad):
        return (
            ((Failure("exception", "ImportError"),), [])
            if not case.bad.lock.get("arrays")
            else FAILS
            if is_bad
            else ((), [])
        )

    bench = MemoryBench(
        case_of(program_of("import arrays"), locks, script="main.py", packages=["frames", "plots"]), behaviour
    )
    assert packages.drop_packages(bench) == ["arrays", "shrinkee"]
    assert [pin.name for pin in bench.case.good.lock.pins] == ["arrays", "shrinkee"]
