"""Conda packages are chosen from a channel: a folder with an index of toy packages."""

import json

import pytest

from repro.envs import interpreters, scope
from repro.envs.agreement import mixed, needs_between
from repro.envs.channels.solving import channels_of, placed, solved
from repro.envs.channels.wanted import Spec, Wanted, subdir_of
from repro.envs.lock import Lock, Target
from repro.errors import Untestable

PLATFORM = interpreters.host_platform()
PACKAGES = {
    "python=3.11.0=a": [],
    "python=3.12.0=a": [],
    "toylib=1=a": [],
    "toylib=2=a": [],
    "toy=1.0=py311": ["python 3.11.*", "toylib 1.*"],
    "toy=1.0=py312": ["python 3.12.*", "toylib 1.*"],
    "toy=1.0.1=py311": ["python 3.11.*", "toylib 1.*"],
    "toy=2.0=py311": ["python 3.11.*", "toylib 2.*"],
    "toy=2.0=py312": ["python 3.12.*", "toylib 2.*"],
    "toyfree=1=a": ["python"],
    "toyfree=2=a": ["python"],
}
OLD = "python=3.11.0=a toy=1.0=py311 toyfree=1=a toylib=1=a"


@pytest.fixture(autouse=True)
def channel(in_process, tmp_path, monkeypatch):
    for subdir, packages in ((subdir_of(PLATFORM), PACKAGES), ("noarch", {})):
        keys = ("name", "version", "build")
        records = {
            f"{text.replace('=', '-')}.conda": dict(
                zip(keys, text.split("="), strict=True), depends=depends, build_number=0, subdir=subdir
            )
            for text, depends in packages.items()
        }
        (tmp_path / "channel" / subdir).mkdir(parents=True)
        (tmp_path / "channel" / subdir / "repodata.json").write_text(json.dumps({"packages.conda": records}))
    monkeypatch.setenv("REPRO_CONDA_CHANNEL", (tmp_path / "channel").as_uri())
    with scope.one_run():
        yield


def packages(text, **how):
    return solved(Wanted("side", tuple(map(Spec.parse, text.split())), **{"is_whole": True, **how}), PLATFORM)


def spelt(found):
    return " ".join(sorted(f"{each.name}={each.version}={each.build}" for each in found))


def noticed():
    return [(each.kind, each.subject) for each in scope.fallbacks()]


def test_an_export_gives_its_very_builds_with_or_without_their_names():
    assert spelt(packages(OLD)) == spelt(packages("python=3.11.0 toy=1.0 toyfree=1 toylib=1")) == OLD
    assert noticed() == []


def test_an_export_of_another_platform_keeps_its_versions_and_says_so():
    assert spelt(packages("python=3.11.0=w toy=1.0=w toyfree=1=w vc=14=w", platform="win")) == OLD
    assert noticed() == [("other platform", "side")]


def test_what_the_channel_lacks_is_named():
    assert "toyfree=2=a" in spelt(packages(OLD.replace("toyfree=1", "toyfree=3") + " toygone=1=a"))
    assert noticed() == [("not as listed", "toyfree 2"), ("not on an index", "toygone")]


def test_a_written_file_is_resolved_as_conda_reads_it():
    assert "toy=1.0.1=py311" in spelt(packages("python=3.11 toy=1.0", is_whole=False))
    with pytest.raises(Untestable, match="cannot be resolved"):
        packages("toy=2 toylib=1", is_whole=False)


def test_another_channel_is_not_contacted_behind_a_firewall():
    assert spelt(packages(OLD, channels=("defaults",))) == OLD and noticed() == [("channel", "defaults")]


def test_a_package_moves_with_what_it_needs_and_the_python_with_what_is_built_for_it():
    old, new, newer = (
        Lock(Target("", PLATFORM).with_conda(packages(text)), ())
        for text in (OLD, "python=3.11.0=a toy=2.0=py311 toyfree=2=a toylib=2=a", OLD.replace("11", "12"))
    )
    assert needs_between(old, new) == {"toy": {"toylib"}, "toylib": {"toy"}}
    assert needs_between(old, newer) == {"toy": {"python"}, "python": {"toy"}}
    assert spelt(mixed(old, new, frozenset(["toyfree"])).target.conda) == OLD.replace("free=1", "free=2")
    assert mixed(old, newer, frozenset(["python", "toy"])) == newer and old.key != new.key


def test_a_release_moves_only_what_it_forces():
    old = packages(OLD)
    channels = channels_of(old, PLATFORM)

    def at(name, version):
        builds = [each for each in channels.builds(name)[name] if each.version == version]
        return spelt(placed(builds, [old], (), channels))

    assert at("toy", "2.0") == "python=3.11.0=a toy=2.0=py311 toyfree=1=a toylib=2=a"
    assert at("python", "3.12.0") == OLD.replace("11", "12")


@pytest.mark.parametrize(
    ("text", "spec"),
    [
        ("numpy", Spec("numpy")),
        ("numpy >= 1.20, <2", Spec("numpy", ">=1.20,<2")),
        ("numpy 1.26.* py311*", Spec("numpy", "1.26.*", "py311*")),
        ("conda-forge/noarch::Six==1.16.0=pyh_0", Spec("six", "==1.16.0", "pyh_0", "conda-forge")),
        ("blas=*=mkl", Spec("blas", "=*", "mkl")),
        ("numpy[version='>=1.2,<2',build=py*]", Spec("numpy", ">=1.2,<2", "py*")),
        ("https://a.invalid/t/x/own/noarch/a-b-1.0-0.conda#00", Spec("a-b", "==1.0", "0", "https://a.invalid/own")),
        ("two words", None),
    ],
)
def test_a_spec_is_read_in_each_of_its_spellings(text, spec):
    assert Spec.parse(text) == spec
