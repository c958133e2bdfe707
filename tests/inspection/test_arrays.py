import ml_dtypes
import numpy as np
import pytest

from pyschema.inspection.diff.arrays import Statistics, change_between, statistics_of
from pyschema.inspection.diff.differences import Change
from pyschema.inspection.diff.tolerance import Tolerance

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", ml_dtypes.bfloat16, ml_dtypes.float8_e5m2])
def test_nan_and_infinity_are_ordinary_values(dtype):
    a = np.array([NAN, INF, -INF, 1, 2, NAN, INF]).astype(dtype)
    b = np.array([NAN, INF, INF, NAN, 3, 0, 1]).astype(dtype)
    assert change_between(a, a.copy(), Tolerance()) is None
    assert change_between(a, b, Tolerance()) == Change(7, changed=5, non_finite=4, largest=1, mean=1)
    assert change_between(a, b, Tolerance(1e9, 1e9)).changed == 4


@pytest.mark.parametrize(
    ("a", "b", "dtype", "gap"),
    [(2**62, 2**62 + 1, "i8", 1), (-(2**63), 2**63 - 1, "i8", 2.0**64), (0, 255, "u1", 255), (0, 1, "?", 1)],
)
def test_integers_neither_wrap_nor_round(a, b, dtype, gap):
    assert change_between(np.array(a, dtype), np.array(b, dtype), Tolerance()).largest == gap


def test_tolerances():
    a, b = np.array([100.0, 1.0]), np.array([101.0, 1.25])
    changes = [change_between(a, b, Tolerance(*limits)) for limits in ((0.5, 0), (0, 0.1), (0.25, 0.01))]
    assert [change and change.largest for change in changes] == [1, 0.25, None]


@pytest.mark.parametrize("dtype", ["f4", ml_dtypes.bfloat16])
def test_large_arrays_with_different_strides(dtype):
    a = (np.arange(300_000) % 100).reshape(500, 600).astype(dtype)
    b = np.asfortranarray(a)
    b[499, 3] += 4
    assert change_between(a, b, Tolerance()) == Change(300_000, changed=1, largest=4, mean=4)
    assert statistics_of(a) == Statistics(0, 99, 49.5)


def test_statistics():
    assert statistics_of(np.array([NAN, -INF, 1, 2], "f4")) == Statistics(-INF, 2, 1.5, nan=1, infinite=1)
    assert statistics_of(np.array([NAN])) == Statistics(nan=1)
    assert statistics_of(np.empty((0, 3))) == Statistics()
