from hypothesis import given, settings
from hypothesis import strategies as st

from repro.engine.reducing import reduce
from repro.search.subsets import with_needs

NAMES = list("abcdefghij")
names = st.sampled_from(NAMES)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.sets(names), st.dictionaries(names, st.sets(names, max_size=2), max_size=4), st.integers(1, 10))
def test_just_what_is_needed_stays_and_no_try_breaks_a_need(needed, needs, stride):
    def holds(kept):
        assert with_needs(kept, needs) == kept
        return needed <= kept

    assert reduce(NAMES, holds, needs, stride) == with_needs(needed, needs)


def test_parts_that_are_all_needed_cost_one_try_each():
    tried = []
    assert reduce(NAMES, lambda kept: bool(tried.append(kept)), {}, 1) == set(NAMES)
    assert len(tried) == len(NAMES)
