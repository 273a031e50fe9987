import random

import pytest

from tests.parsers import PARSERS, damaged


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_text_is_read_or_refused_and_never_ends_in_a_traceback(name):
    parser, chance = PARSERS[name], random.Random(name)
    assert any(map(parser.is_read, parser.samples))
    for _ in range(60):
        parser.is_read(damaged(parser, chance))
