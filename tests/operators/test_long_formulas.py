"""A size whose formula has grown long gets a name, which changes no result."""

import pytest
from harness import check, ints, load, normal, parse
from long_formulas import GRAPHS, chained_broadcasts

import pliant


@pytest.mark.parametrize("make", GRAPHS, ids=lambda make: make.__name__)
def test_results(make):
    model, feed = make(40)
    check(model, feed, {name: array[:1] if array.size else array for name, array in feed.items()})


def test_sizes_that_disagree_are_still_refused():
    model, feed = chained_broadcasts(40)
    with pytest.raises(pliant.RunError, match="the sizes are 5 and 3"):
        load(model).run(feed | {"x38": normal(3)})


def test_a_backward_slice_between_two_clamped_bounds():
    model = parse(
        "(float[n] x) => (y) { y = Slice(x, start, end, axis, step) }",
        start=ints(1),
        end=ints(-3),
        axis=ints(0),
        step=ints(-2),
    )
    check(model, *({"x": normal(n)} for n in range(1, 6)))
