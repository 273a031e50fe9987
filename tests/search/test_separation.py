from itertools import product

from repro.search.separation import flips_along, separating

CELLS = [dict(zip("abc", values, strict=True)) for values in product("12", "123", "12")]


def split(fails):
    return [cell for cell in CELLS if fails(cell)], [cell for cell in CELLS if not fails(cell)]


def test_only_the_values_that_matter_are_named():
    assert separating(*split(lambda cell: cell["a"] == "2" and cell["b"] != "1")) == {"a": ["2"], "b": ["2", "3"]}


def test_nothing_is_claimed_when_no_conjunction_fits():
    assert separating(*split(lambda cell: cell["a"] == cell["c"])) is None


def test_each_pair_of_neighbours_flips_once():
    cells = [(cell, cell["b"] != "2") for cell in CELLS]
    assert [(good["b"], bad["b"]) for good, bad in flips_along("b", "123", cells)] == [("1", "2"), ("3", "2")]
