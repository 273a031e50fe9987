"""Journals that are cut, damaged or from a newer repro."""

import pytest

from repro.errors import BadInput
from repro.journal.reading import StoredJournal
from tests.faults import widget


@pytest.fixture
def journal(index, repro):
    widget.publish(index, repro)
    widget.assert_right(repro(*widget.BISECT))
    (path,) = repro.cache.glob("journals/*/*.jsonl")
    return path


def test_a_journal_that_is_cut_anywhere_opens_and_resumes(repro, journal, tmp_path):
    whole, cut = journal.read_bytes(), tmp_path / "cut.jsonl"
    counts = []
    for length in range(whole.index(b"\n") + 1, len(whole), 61):
        # A crash can also leave zeros where the last blocks were to be.
        cut.write_bytes(whole[:length] + bytes(length % 2 * 512))
        result = StoredJournal(cut).result()
        assert result.status == "unfinished"
        counts.append(len(result.trials))
    assert counts == sorted(counts) and counts[-1] == len(StoredJournal(journal).result().trials)
    cut.write_bytes(whole[:20])
    with pytest.raises(BadInput, match="is not a journal"):
        StoredJournal(cut)

    journal.write_bytes(whole[: len(whole) // 2])
    journal.with_name("99999999-killed-in-its-first-line.jsonl").write_bytes(whole[:20])
    finished = widget.recorded_trials(repro.cache)
    assert "has not finished" in repro("report").out
    ran = repro(*widget.BISECT)
    widget.assert_right(ran)
    assert finished and {trial["id"] for trial in ran.json["trials"] if trial["cached"]} == finished


def test_a_trial_whose_record_has_changed_runs_again(index, repro):
    widget.publish(index, repro, "1 / 0\n")
    assert repro(*widget.RUN).status == 1
    (journal,) = repro.cache.glob("journals/*/*.jsonl")
    journal.write_bytes(journal.read_bytes().replace(b'"status":1', b'"status":0'))
    again = repro(*widget.RUN)
    assert (again.status, again.json["trials"][0]["cached"]) == (1, False), again


def test_a_journal_of_a_newer_format_is_refused_by_name(index, repro):
    widget.publish(index, repro)
    repro(*widget.RUN)
    (journal,) = repro.cache.glob("journals/*/*.jsonl")
    journal.write_bytes(journal.read_bytes().replace(b'"format":1', b'"format":2'))
    refused = repro("report")
    assert refused.status == 2 and f"{journal} has journal format 2" in refused.err, refused
    again = repro(*widget.RUN)
    assert journal.name in again.err and not again.json["trials"][0]["cached"], again
