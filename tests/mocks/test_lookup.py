import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from straystars.mocks.lookup import count_below, interpolate


@given(st.lists(st.integers(-9, 9), max_size=40))
def test_counts_are_those_of_searchsorted_with_ties_and_beyond_the_ends(values):
    ascending, keys = np.sort(values).astype(float), np.tile(np.arange(-10, 10.5, 0.5), 30)
    assert count_below(ascending, keys).tolist() == np.searchsorted(ascending, keys).tolist()


@pytest.mark.parametrize("count", [2, 3, 35])
def test_interpolation_is_numpys(count):
    rng = np.random.default_rng(count)
    nodes, values = np.sort(rng.uniform(4, 21, count)), rng.normal(size=count)
    keys = np.append(rng.uniform(0, 25, 1000), [np.nan, np.inf, *nodes])
    assert interpolate(keys, nodes, values) == pytest.approx(np.interp(keys, nodes, values), abs=1e-9, nan_ok=True)
