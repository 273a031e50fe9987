import os
import shutil
import subprocess
import sys

import pytest

from repro.envs import cache, tampering
from repro.envs.damage import files, records

CODE = "pkg/code.py"


class Entry:
    """A folder of the cache that counts how often it is made."""

    def __init__(self):
        self.path, self.builds = cache.area("layers") / "pkg-1.0", 0
        self.use()

    def use(self):
        """As a new run would."""
        cache.end_of_run()
        return cache.build_once(self.path, self._build)

    def _build(self, draft):
        self.builds += 1
        (draft / "pkg").mkdir()
        (draft / CODE).write_text("VALUE = 1\n")
        (draft / "pkg/link").symlink_to("code.py")
        (draft / "pkg/large.so").write_bytes(bytes(files.LARGE + 1))

    def compile(self):
        subprocess.run([sys.executable, "-Im", "compileall", "-q", self.path], check=True)
        return next(self.path.rglob("*.pyc"))


@pytest.fixture
def entry(in_process):
    return Entry()


def edit_unseen(path):
    """Keeps the size and the time."""
    before, data = path.stat(), path.read_bytes()
    path.write_bytes(data[:-2] + bytes([data[-2] ^ 1]) + data[-1:])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def relink(path):
    path.unlink()
    path.symlink_to("elsewhere")


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        (CODE, edit_unseen),
        (CODE, os.unlink),
        (CODE, lambda path: os.truncate(path, 3)),
        (CODE, lambda path: path.chmod(0)),
        ("pkg/large.so", lambda path: path.write_bytes(b"x" * (files.LARGE + 1))),
        ("pkg/link", relink),
        ("pkg", shutil.rmtree),
        ("", lambda path: (shutil.rmtree(path), path.write_text("a file"))),
    ],
)
def test_a_folder_that_lost_something_is_made_again(entry, name, damage):
    damage(entry.path / name)
    assert ((entry.use() / CODE).read_text(), entry.builds) == ("VALUE = 1\n", 2)


def test_what_was_added_is_removed_and_no_link_is_followed(entry, tmp_path):
    cache.end_of_run()
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/file").touch()
    (entry.path / "sitecustomize.py").touch()
    (entry.path / "shadow/deep").mkdir(parents=True)
    (entry.path / "pkg/__pycache__").symlink_to(tmp_path / "mine")
    assert (os.listdir(entry.use()), entry.builds) == (["pkg"], 1)
    assert (tmp_path / "mine/file").exists() and not (entry.path / "pkg/__pycache__").exists()


def test_bytecode_stays_from_run_to_run_unless_it_changed(entry):
    compiled = entry.compile()
    entry.use()
    assert compiled.exists()
    edit_unseen(compiled)
    entry.use()
    assert (compiled.exists(), entry.builds) == (False, 1)


def test_bytecode_that_appeared_between_runs_is_not_used(entry):
    cache.end_of_run()
    compiled = entry.compile()
    entry.use()
    assert not compiled.exists()


def test_a_restored_archive_is_whole_and_is_read_only_once(entry, in_process, monkeypatch):
    compiled = entry.compile()
    cache.end_of_run()
    subprocess.run("tar cf a.tar layers && rm -r layers && tar xf a.tar", shell=True, cwd=in_process, check=True)
    entry.use()
    monkeypatch.setattr("repro.envs.damage.seals.hash_of", pytest.fail)
    entry.use()
    assert (compiled.exists(), entry.builds) == (True, 1)


def test_after_a_trial_only_a_change_or_a_new_package_counts(entry):
    compiled = entry.compile()
    (entry.path / "pkg/parsetab.py").touch()
    assert not tampering.discard_if_changed([entry.path])
    assert compiled.exists() and not (entry.path / "pkg/parsetab.py").exists()
    (entry.path / "other-1.0.dist-info").mkdir()
    assert tampering.discard_if_changed([entry.path]) and os.listdir(entry.path) == ["pkg"]
    edit_unseen(entry.path / CODE)
    assert tampering.discard_if_changed([entry.path]) and not entry.path.exists()


def test_a_layer_without_a_seal_is_kept_only_if_its_record_proves_it(entry, in_process):
    def as_an_older_version_left_it():
        cache.end_of_run()
        shutil.rmtree(in_process / "seals")

    (entry.path / "pkg/link").unlink()
    (info := entry.path / "pkg-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: pkg\n")
    listed = [path.relative_to(entry.path) for path in entry.path.rglob("*") if path.is_file()]
    (info / "RECORD").write_text("".join(f"{p},sha256={files.hash_of(str(entry.path / p))},\n" for p in listed))
    as_an_older_version_left_it()
    assert records.agreement(entry.use()).is_proven and entry.builds == 1
    edit_unseen(entry.path / CODE)
    as_an_older_version_left_it()
    assert ((entry.use() / CODE).read_text(), entry.builds) == ("VALUE = 1\n", 2)


@pytest.mark.parametrize("edited", [None, "pkg/0.py", "pkg/large.so"])
def test_an_install_reads_few_files_and_still_finds_the_one_that_was_edited(tmp_path, monkeypatch, edited):
    contents = {"pkg-1.0.dist-info/METADATA": b"", "pkg/large.so": bytes(files.LARGE + 1)}
    contents |= {f"pkg/{number}.py": b"A = 1\n" for number in range(500)}
    for second, (name, content) in enumerate(contents.items()):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
        os.utime(tmp_path / name, (second, second))
    lines = [f"{name},sha256={files.hash_of(str(tmp_path / name))},{len(contents[name])}\n" for name in contents]
    if edited:
        (tmp_path / edited).write_bytes(b"#" + contents[edited][1:])
    (tmp_path / "pkg-1.0.dist-info/RECORD").write_text("".join(lines))
    read = []
    monkeypatch.setattr(records, "hash_of", lambda path: read.append(path) or files.hash_of(path))
    assert records.agreement(tmp_path, newest_only=True).contradicted == ((edited,) if edited else ())
    assert len(read) <= 101 and (str(tmp_path / "pkg/large.so") in read) == (edited == "pkg/large.so")


def test_a_note_with_any_byte_changed_or_cut_off_is_not_believed(in_process):
    note, value = cache.area("locks") / "note.json", {"version": "1.23"}
    cache.write_note(note, value)
    whole = note.read_bytes()
    assert cache.read_note(note) == value
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            note.write_bytes(damaged)
            assert cache.read_note(note) is None and cache.read_note(note, or_plain=True) in (None, value)
