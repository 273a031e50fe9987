from hypothesis import given, settings
from hypothesis import strategies as st

from repro.explain.hunks import MOST_LINES, Clues, hunks_in, telling
from repro.verdict.tracebacks import Frame


def change(path, before, after, line=10, above="class A:"):
    lines = [" first", *(f"-{text}" for text in before), *(f"+{text}" for text in after), " last"]
    header = f"@@ -{line},{len(before) + 2} +{line},{len(after) + 2} @@ {above}"
    return "\n".join([f"diff --git a/{path} b/{path}", f"--- a/{path}", f"+++ b/{path}", header, *lines, ""])


NOISE = "".join(change(f"src/demo/n{n}.py", ["a"], ["b"]) for n in range(5))


def shown(patch, **clues):
    return [(hunk.path, hunk.why) for hunk in telling(list(hunks_in(NOISE + patch)), Clues(**clues))]


def test_of_many_files_that_change_alike_the_one_in_use_is_shown():
    models = ("codegen", "gpt2", "gpt_neo", "gptj")
    patch = "".join(change(f"src/demo/models/{m}/net.py", ["ones(torch.uint8)"], ["ones(torch.bool)"]) for m in models)
    found = shown(patch, changes=[("h.0.attn.bias", "torch.uint8", "torch.bool")], scenario="GPT2Config()")
    assert found == [("src/demo/models/gpt2/net.py", "changes uint8 to bool")]


def test_the_hunk_that_the_traceback_passes_through_is_shown():
    patch = change("src/demo/io.py", ["a"], ["b"], line=40) + change("src/demo/other/io.py", ["a"], ["b"], line=40)
    found = shown(patch, frames=[Frame("/env/site-packages/demo/io.py", 41, "load")])
    assert found == [("src/demo/io.py", "the traceback passes through line 41")]


def test_a_name_in_the_message_finds_its_removal_in_a_long_hunk():
    patch = change("src/demo/api.py", [*["filler"] * 80, "def cached_download():", *["filler"] * 80], [])
    patch += change("src/demo/cli.py", ["import demo"], [])
    (hunk,) = telling(list(hunks_in(NOISE + patch)), Clues(message="cannot import name 'cached_download' from 'demo'"))
    assert "-def cached_download():" in hunk.lines and len(hunk.lines) == MOST_LINES


def test_without_clues_only_a_small_commit_is_shown():
    assert shown("") == []
    assert len(telling(list(hunks_in(change("a.py", ["a"], ["b"]))), Clues())) == 1


def test_changed_lines_that_look_like_headers_or_hold_escapes_stay_text():
    (hunk,) = hunks_in(change("a.sql", ["-- a/comment"], ["++ b/other\x1b[2J"]))
    assert (hunk.path, hunk.lines[1:3]) == ("a.sql", ("--- a/comment", "+++ b/other[2J"))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["@@ -1 +1 @@", "@@ -1,0 +0,0 @@ f", "--- a/", "+++ ", "-a_b", "+", " ", "", "\\"])))
def test_no_patch_ends_in_a_traceback(lines):
    clues = Clues([Frame("", 1, "f")], "a_b", [("", "", "")])
    assert len(telling(list(hunks_in("\n".join(lines))), clues)) <= 3
