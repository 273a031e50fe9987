import base64
import http.server
import os
import subprocess
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repro.axes.history import addresses, ranges, refs
from repro.axes.history.log import commit_at
from repro.axes.history.mirror import Mirror
from repro.axes.history.tree import Tree
from repro.envs import cache
from repro.errors import BadInput

CODE = "src/demo/__init__.py"


def state_of(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def code_at(mirror, commit):
    return Tree.at(mirror, commit).text(CODE)


@pytest.fixture
def served(repository, monkeypatch):
    """The repository behind git's own HTTP backend on loopback, which asks for a password."""
    repository.allow_partial_clones()

    class Backend(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, head, body = 401, b'WWW-Authenticate: Basic realm="git"', b""
            if self.headers["Authorization"] == "Basic " + base64.b64encode(b"me:hunter2secret").decode():
                path, _, query = self.path.partition("?")
                variables = {
                    "PATH": os.environ["PATH"],
                    "GIT_PROJECT_ROOT": str(repository.path.parent),
                    "GIT_HTTP_EXPORT_ALL": "1",
                    "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
                    "PATH_INFO": path,
                    "QUERY_STRING": query,
                    "REQUEST_METHOD": self.command,
                    "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                }
                sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                done = subprocess.run(["git", "http-backend"], env=variables, input=sent, capture_output=True)
                status, (head, _, body) = 200, done.stdout.partition(b"\r\n\r\n")
            self.wfile.write(b"HTTP/1.0 %d -\r\n%b\r\n\r\n%b" % (status, head, body))

        do_POST = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Backend) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.delenv("REPRO_INDEX_ONLY")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        yield f"http://me:hunter2secret@127.0.0.1:{server.server_port}/demo"
        server.shutdown()


def test_a_url_is_mirrored_without_files_and_they_come_when_needed(repository, served):
    mirror = Mirror.open(served)
    assert "blob" not in mirror.git.text("cat-file", "--batch-all-objects", "--batch-check")
    assert code_at(mirror, refs.resolve(mirror, "v1.0")) == "VALUE = 1\n"


def test_credentials_are_neither_stored_nor_shown(served):
    mirror = Mirror.open(served)
    code_at(mirror, refs.resolve(mirror, "main"))
    assert "hunter2" not in mirror.name
    assert not [path for path in cache.root().rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
    with pytest.raises(BadInput, match="Authentication failed") as refused:
        Mirror.open(served.replace("hunter2", "mistaken") + "2")
    assert "mistaken" not in str(refused.value)


def test_index_only_uses_a_mirror_that_is_cached_and_makes_no_other(repository, served, monkeypatch):
    first = refs.resolve(Mirror.open(served), "main")
    repository.commit("Later")
    monkeypatch.setenv("REPRO_INDEX_ONLY", "1")
    mirror = Mirror.open(served)
    assert refs.resolve(mirror, "main") == first
    with pytest.raises(BadInput, match="lacks files, and REPRO_INDEX_ONLY"):
        code_at(mirror, first)
    with pytest.raises(BadInput, match="not mirrored here"):
        Mirror.open(served + "2")


def test_a_branch_is_read_as_it_is_now(repository):
    for address in (repository.url, str(repository.path)):
        refs.resolve(Mirror.open(address), "main")
        moved = repository.commit("Later")
        assert refs.resolve(Mirror.open(address), "main") == moved


@pytest.mark.parametrize("options", [(), ("--bare",), ("--mirror",), ("--filter=blob:none", "--no-checkout")])
def test_any_kind_of_clone_serves_and_is_left_untouched(repository, tmp_path, options):
    repository.branch("topic")
    topic = repository.commit("Topic", {CODE: "VALUE = 2\n"})
    repository.switch("main")
    clone = repository.clone(tmp_path / "a clone é", *options)
    before = state_of(clone.path)
    mirror = Mirror.open(str(clone.path))
    assert refs.resolve(mirror, "topic") == refs.resolve(mirror, topic[:8]) == topic
    assert refs.resolve(mirror, "topic~1") == refs.resolve(mirror, "HEAD") == repository.head
    assert code_at(mirror, topic) == "VALUE = 2\n"
    assert state_of(clone.path) == before


def test_a_shallow_clone_is_completed_in_the_mirror_alone(repository, tmp_path):
    made = [repository.head, *(repository.commit(f"Change {n}", {CODE: f"VALUE = {n}0\n"}) for n in range(3))]
    clone = repository.clone(tmp_path / "shallow", "--depth=1")
    before = state_of(clone.path)
    for _ in range(2):
        mirror = Mirror.open(str(clone.path))
        line = ranges.between(mirror, refs.resolve(mirror, "v1.0"), refs.resolve(mirror, "main")).line
        assert [commit.hash for commit in line] == made
        assert code_at(mirror, made[1]) == "VALUE = 00\n"
    assert state_of(clone.path) == before


def test_a_shallow_clone_with_no_remote_says_how_to_deepen_it(repository, tmp_path):
    repository.commit("Later")
    clone = repository.clone(tmp_path / "shallow", "--depth=1")
    clone.git("remote", "remove", "origin")
    with pytest.raises(BadInput, match="git fetch --unshallow"):
        refs.resolve(Mirror.open(str(clone.path)), "v1.0")


@pytest.mark.parametrize("typed", ["#7", "pr/7", "PR 7", "pull/7/head", "https://github.com/o/demo/pull/7/files"])
def test_a_pull_request_is_fetched_from_where_the_clone_came(repository, tmp_path, typed):
    clone = repository.clone(tmp_path / "clone")
    repository.git("switch", "--detach")
    proposed = repository.commit("Propose", {CODE: "VALUE = 7\n"})
    repository.pull_request(7)
    for address in (str(clone.path), repository.url):
        mirror = Mirror.open(address)
        assert refs.resolve(mirror, typed) == proposed
        assert code_at(mirror, proposed) == "VALUE = 7\n"
    with pytest.raises(BadInput, match="no pull request 8"):
        refs.resolve(mirror, "#8")


def test_a_working_folder_is_taken_as_it_is_and_left_untouched(repository):
    repository.commit("Ignore", {".gitignore": "*.log\n", "gone.py": ""})
    mirror = refs.mirror_around(repository.path)
    assert refs.snapshot(mirror, repository.path) == repository.head
    repository.write({CODE: "VALUE = 3\n", "src/demo/new.py": "", "run.log": "", "gone.py": None})
    before = state_of(repository.path)
    commit = refs.snapshot(mirror, repository.path / "src")
    assert set(Tree.at(mirror, commit).files) == {".gitignore", "pyproject.toml", CODE, "src/demo/new.py"}
    assert code_at(mirror, commit) == "VALUE = 3\n"
    assert commit_at(mirror, commit).parents == (repository.head,)
    assert refs.snapshot(mirror, repository.path) == commit
    assert state_of(repository.path) == before


def test_a_folder_outside_any_repository_is_a_point_too(tmp_path):
    (folder := tmp_path / "unpacked" / "src" / "demo").mkdir(parents=True)
    (folder / "__init__.py").write_text("VALUE = 4\n")
    mirror = refs.mirror_around(tmp_path / "unpacked")
    assert code_at(mirror, refs.snapshot(mirror, tmp_path / "unpacked")) == "VALUE = 4\n"


def test_a_linked_worktree_has_its_own_head(repository, tmp_path):
    repository.commit("Later")
    repository.git("worktree", "add", "--detach", str(tmp_path / "linked"), "v1.0")
    mirror = Mirror.open(str(tmp_path / "linked"))
    assert refs.resolve(mirror, "HEAD") == refs.resolve(mirror, "v1.0") != refs.resolve(mirror, "main")


def test_the_variables_of_a_git_hook_do_not_redirect_it(repository, tmp_path, monkeypatch):
    other = repository.clone(tmp_path / "other")
    other.commit("Elsewhere")
    monkeypatch.setenv("GIT_DIR", str(other.path / ".git"))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(other.path / ".git/objects"))
    assert refs.resolve(Mirror.open(str(repository.path)), "main") == repository.head


@pytest.mark.parametrize(
    ("address", "message"),
    [("missing", "does not exist"), (".", "not a git repository"), ("--help", "not a repository"), ("", "not a repo")],
)
def test_what_is_no_repository_is_bad_input(tmp_path, address, message):
    with pytest.raises(BadInput, match=message):
        Mirror.open(address, tmp_path)


@pytest.mark.parametrize("typed", ["mian", "--all", "", "a\0b", "main..", "main:setup.py", "f" * 40, "^main", "@{u}"])
def test_an_unknown_ref_is_bad_input(repository, typed):
    with pytest.raises(BadInput, match="Did you mean main" if typed == "mian" else "has no commit"):
        refs.resolve(Mirror.open(str(repository.path)), typed)


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ("Home-page: https://github.com/o/r", "https://github.com/o/r"),
        ("Project-URL: Bugs, http://www.github.com/o/r/issues", "https://github.com/o/r"),
        ("Project-URL: Fund, https://github.com/sponsors/o\nHome-page: https://r.example", None),
        (
            "Home-page: https://github.com/o/site\nProject-URL: Source Code, https://github.com/o/r.git",
            "https://github.com/o/r",
        ),
        ("Project-URL: Repository, https://gitlab.com/a/b/r/-/tree/main", "https://gitlab.com/a/b/r"),
        ("Project-URL: Source, https://u:p@git.example/r.git", "https://git.example/r.git"),
        ("Project-URL: Source, file:///etc", None),
        ("Name: r\n\nHome-page: https://github.com/in/description", None),
    ],
)
def test_the_repository_comes_from_the_metadata(headers, expected):
    assert addresses.repository_in(headers + "\n") == expected


def test_links_follow_the_forge():
    assert addresses.site_of("git@github.com:o/r.git").pull_request(7) == "https://github.com/o/r/pull/7"
    assert addresses.site_of("https://gitlab.com/a/r").pull_request(7) == "https://gitlab.com/a/r/-/merge_requests/7"
    assert addresses.clone_url("github.com/o/r/tree/main") == "https://github.com/o/r"


PIECES = ["https://", "ssh://", "github.com", "/", ":", "@", "[", "]", "#", "pull", "7", " ", "\n", "é", ",", "\0", "-"]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_address_ends_in_a_traceback(text):
    found = addresses.repository_in(f"Project-URL: Source, {text}\n")
    assert found is None or addresses.is_url(found)
    assert refs.pull_request_number(text) is None or "7" in text
    assert isinstance(addresses.without_credentials(addresses.clone_url(text)), str)
