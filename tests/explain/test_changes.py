from repro.explain.changes import Snapshot, Tensor, grouped, model_changes, ranked
from repro.verdict.failure import Failure


def model(mask="torch.uint8", saved=True, **config):
    tensors = {f"h.{layer}.mask": Tensor("buffer", mask, (4, 4), True) for layer in range(3)}
    return {"Model": Snapshot(tensors | {"embed.ids": Tensor("buffer", "torch.int64", (1, 4), saved)}, config)}


CHANGES = model_changes(
    model(width="4", transformers_version="1"), model("torch.bool", False, width="8", transformers_version="2")
)


def lines(message):
    return grouped(ranked(CHANGES, Failure("exception", "RuntimeError", message)))


def test_repeated_layers_share_a_line_and_bookkeeping_has_none():
    assert lines("") == [
        "h.*.mask: torch.uint8 -> torch.bool (3 buffers)",
        "embed.ids: in state_dict -> not in state_dict (buffer)",
        "config.width: 4 -> 8 (config value)",
    ]


def test_what_the_failure_speaks_of_comes_first():
    assert lines("embed.ids is missing")[0].startswith("embed.ids")
    assert lines("config.width must be 4")[0].startswith("config.width")
