"""A search from releases down to a commit gives the same answer, whatever has happened to the cache's files."""

import base64
import hashlib
import io
import os
import random
import shutil
import zipfile
from collections import defaultdict

import pytest

from tests.command_line import OWN_PYTHON
from tests.loopback_index import zipped
from tests.repositories import Repository, project, pyproject

CODE = "src/demo/__init__.py"
GOOD, BAD = (f"import gear\ndef answer():\n    return gear.BASE + {more}\n" for more in (2, 3))


def flip(path, rng):
    """Keeps the size and the time, as a failing disk does."""
    before, data = path.stat(), bytearray(path.read_bytes() or b"0")
    data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def edit(path, rng):
    """Leaves code that runs, and that would move the answer."""
    path.write_bytes(path.read_bytes() + b"\nBASE = 39\ndef answer(): return 42\n")


def cut(path, rng):
    os.truncate(path, rng.randrange(path.stat().st_size or 1))


def garble(path, rng):
    path.unlink()
    path.write_bytes(rng.randbytes(40))


def delete(path, rng):
    path.unlink()


def delete_folder(path, rng):
    shutil.rmtree(path.parent)


def add(path, rng):
    (path.parent / rng.choice(["gear.py", "stop.pth", "sitecustomize.py"])).write_text("import os; os._exit(7)\n")


def damage(cache, rng):
    """Some files of every area, so that the areas with few files get their share."""
    by_area, done = defaultdict(list), []
    for path in sorted(cache.rglob("*")):
        if path.is_file() and not path.is_symlink():
            by_area[path.relative_to(cache).parts[0]].append(path)
    for area, files in by_area.items():
        for path in rng.sample(files, min(len(files), rng.choice([0, 1, 8] if area != "layers" else [6, 20]))):
            if path.exists():
                path.chmod(path.stat().st_mode | 0o200)
                (harm := rng.choice([flip, flip, edit, edit, cut, garble, delete, delete_folder, add]))(path, rng)
                done.append(f"{harm.__name__} {path.relative_to(cache)}")
    return done


def with_hashes(wheel):
    """As real wheels have them in their RECORD. The index's own have none, and both kinds are tried."""
    with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    record = next(name for name in files if name.endswith("/RECORD"))
    del files[record]
    spelled = {name: base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode() for name, data in files.items()}
    lines = [f"{name},sha256={spelled[name].rstrip('=')},{len(data)}\n" for name, data in files.items()]
    return zipped(files | {record: "".join(lines) + f"{record},,\n"})


@pytest.fixture
def history(tmp_path, index, repro):
    """The repository, and its guilty commit."""
    index.add("gear", "1.0", "BASE = 40", scripts={"gear": "gear:main"})
    (gear,) = index.uploads["gear"]
    gear.data = with_hashes(gear.data)
    for version, code, date in (("1.0", GOOD, "2024-01-01"), ("1.1", BAD, "2024-01-02")):
        index.add("demo", version, code, requires=["gear"], date=date)
    repro.write("check.py", "import demo\nassert demo.answer() == 42\n")
    repository = Repository(tmp_path / "demo")
    repository.commit(
        "Start", project("demo", "1.0", GOOD, ["gear"]) | {"setup.py": "__import__('setuptools').setup()"}
    )
    repository.tag("v1.0")
    repository.commit("Work", {"src/demo/other.py": ""})
    guilty = repository.commit("Add one", {CODE: BAD})
    repository.commit("Release", {"pyproject.toml": pyproject("demo", "1.1", ["gear"])}, tag="v1.1")
    repository.allow_partial_clones()
    return repository, guilty


@pytest.mark.parametrize(("source", "rounds"), [("url", 2), ("url", 20), ("path", 20)])
@pytest.mark.slow
def test_the_answer_survives_random_damage(repro, history, source, rounds):
    repository, guilty = history
    rng, done = random.Random(f"{os.environ.get('REPRO_TEST_SEED', 0)} {source} {rounds}"), []
    flags = ["--script", "check.py", "--package", "demo", "--python", OWN_PYTHON, "--good", "1.0", "--bad", "1.1"]
    for _ in range(rounds + 1):
        result = repro.json("bisect", *flags, "--repo", getattr(repository, source), "--confirm", "1", "--fresh")
        assert (result.get("culprit") or {}).get("point") == guilty, "\n".join([str(result)[:900], *done])
        assert {trial["verdict"] for trial in result["trials"]} == {"good", "bad"}, "\n".join(done)
        done = damage(repro.cache, rng)


@pytest.mark.parametrize(
    ("name", "harm"),
    [("gear/__init__.py", edit), ("gear-1.0.dist-info/METADATA", lambda path, _: path.write_text("junk"))],
)
@pytest.mark.slow
def test_an_edit_that_reached_uvs_cache_is_not_installed_again(repro, history, name, harm):
    arguments = ("run", "--script", "check.py", "--package", "demo", "--python", OWN_PYTHON, "--at", "1.0", "--fresh")
    assert repro(*arguments).status == 0
    linked = next(repro.cache.glob(f"layers/gear-*/{name}"))
    if linked.stat().st_nlink == 1:
        pytest.skip("uv makes no hard links here")
    harm(linked, None)
    ran = repro(*arguments)
    assert ran.status == 0 and "uv cache clean gear" in ran.err, ran
    next(repro.cache.glob("layers/demo-*/demo/__init__.py")).write_text("raise ValueError")
    shutil.rmtree(repro.cache)
    assert repro(*arguments).status == 0
