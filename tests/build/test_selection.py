import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nova_ray.build.behaviour import Behaviour
from nova_ray.build.examples import calls_in, documented, more_like
from nova_ray.build.selection import Candidate, choose, is_settled
from nova_ray.build.verdict import Verdict


def candidates(*described):
    """Each is its results, a letter for each input, and the size of its diff."""
    return [
        Candidate(
            attempt=n,
            changes={},
            diff=str(n) * size,
            verdict=Verdict(),
            behaviour=Behaviour(results={str(at): r for at, r in enumerate(results)}),
        )
        for n, (results, size) in enumerate(described, 1)
    ]


@pytest.mark.parametrize(
    ("described", "winner", "settled"),
    [
        ([("abx", 1), ("abc", 9), ("abc", 5)], 3, False),
        ([("abc", 9), ("abc", 5)], 2, True),
        ([("aaa", 1), ("aaa", 1), ("abc", 9)], 3, False),
        ([("ab!", 1), ("abc", 9)], 2, False),
        ([("", 9)], 1, True),
    ],
)
def test_agreement_counts_before_size(described, winner, settled):
    assert asyncio.run(choose(None, candidates(*described), "", None)).attempt == winner
    assert is_settled(candidates(*described)) == settled


@pytest.mark.parametrize(
    "text",
    [
        ">>> f([1], 'a)')\nTrue",
        "f([1], 'a)') ==> true",
        "For example, f([1], 'a)') should return True.",
        "f([1], 'a)')  # returns True",
        "Input: xs = [1], s = 'a)'\n  Output: True # of course",
    ],
)
def test_examples_are_read_as_people_write_them(text):
    assert list(documented(text, "f")) == [(([1], "a)"), True)]


@pytest.mark.parametrize("text", ["f(x) == 1", "f(1) => one", "f(1)\n2", "elf(1) == 2", "f(1) != 2", ">>> f(1)\n>>> 2"])
def test_what_is_not_plainly_an_example_is_left_alone(text):
    assert list(documented(text, "f")) == []


VALUES = st.recursive(
    st.integers() | st.text() | st.booleans() | st.none(), lambda parts: st.lists(parts) | st.tuples(parts, parts)
)


@given(st.lists(st.lists(VALUES, max_size=3).map(tuple), max_size=4))
def test_new_inputs_are_repeatable_and_shaped_like_the_samples(samples):
    made = more_like(samples, 5)
    assert made == more_like(samples, 5)
    assert {tuple(map(type, args)) for args in made} <= {tuple(map(type, args)) for args in samples}


@given(st.text("f()[]'1, \n=>\\\0"))
def test_any_text_can_be_searched_for_calls(text):
    assert all(text[start:end].startswith("f(") for _, start, end in calls_in(text, "f"))
