import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances

from boxkernel import diagnose

POINTS = np.random.default_rng(0).normal(size=(60, 3))


def gaussian(points, sigma=1.0):
    return np.exp(-cdist(points, points, "sqeuclidean") / (2 * sigma**2))


@pytest.mark.parametrize("form", [np.asarray, np.float32, pd.DataFrame, sparse.coo_matrix, list])
def test_a_definite_kernel_needs_no_repair(form):
    found = diagnose(form(gaussian(POINTS[[*range(60), 7]])))
    assert (found.size, found.sample_size, found.duplicates) == (61, 61, 1)
    assert not found.looks_like_distance
    assert found.asymmetry == 0 and found.negative_share < 1e-6
    assert "Nothing needs repair" in str(found) and "sample" not in str(found)


def test_the_negative_share_of_a_planted_spectrum():
    basis = np.linalg.qr(POINTS[:, :3])[0]
    found = diagnose(basis * [5.0, 3.0, -2.0] @ basis.T)
    assert found.negative_share == pytest.approx(0.2)
    assert "20% of the spectrum" in str(found) and 'spectrum="clip"' in str(found)


def test_asymmetry_is_a_share_of_the_largest_entry():
    found = diagnose([[4, 1], [2, 4]])
    assert found.asymmetry == 0.25
    assert "asymmetric" in str(found) and "Nothing" not in str(found)


@pytest.mark.parametrize("unit", [1e-200, 1.0, 1e200])
def test_distances_are_judged_by_whether_they_are_euclidean(unit):
    flat, city = (diagnose(unit * cdist(POINTS, POINTS, m)) for m in ("euclidean", "cityblock"))
    assert flat.looks_like_distance and city.looks_like_distance
    assert flat.negative_share < 1e-12
    centring = np.eye(60) - 1 / 60
    values = np.linalg.eigvalsh(-centring @ cdist(POINTS, POINTS, "cityblock") ** 2 @ centring)
    assert city.negative_share == pytest.approx(-values[values < 0].sum() / np.abs(values).sum())
    assert 'metric="precomputed"' in city.advice[0]


def test_duplicates_are_found_through_rounding():
    points = (POINTS + 3)[[*range(60), 4, 4, 31]]
    assert diagnose(pairwise_distances(points, points.copy())).duplicates == 3
    assert diagnose(points @ points.T).duplicates == 3


@pytest.mark.parametrize(
    ("matrix", "duplicates"),
    [(np.eye(9), 0), (np.ones((9, 9)), 8), (np.zeros((9, 9)), 8), ([[2]], 0)],
)
def test_degenerate_matrices(matrix, duplicates):
    found = diagnose(matrix)
    assert found.duplicates == duplicates
    assert found.negative_share < 1e-12 and not found.looks_like_distance


@pytest.mark.slow
def test_a_large_memory_map_is_sampled_and_says_so(tmp_path):
    points = np.random.default_rng(1).normal(size=(3000, 3))
    points[-25:] = points[:25]
    np.save(tmp_path / "large.npy", cdist(points, points, "cityblock").astype(np.float32))
    matrix = np.load(tmp_path / "large.npy", mmap_mode="r")
    tracemalloc.start()
    found = diagnose(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * matrix.size / 2
    assert (found.sample_size, found.duplicates) == (1000, 25)
    part = diagnose(matrix[:500, :500])
    assert found.negative_share == pytest.approx(part.negative_share, abs=0.02)
    assert "in a sample of 1,000 rows" in str(found) and "25 or more" in str(found)


def test_rows_far_from_the_sample_are_not_duplicates():
    assert diagnose(sparse.eye_array(1500)).duplicates == 0


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((3, 2)), r"square matrix, got shape \(3, 2\)"),
        (np.ones((0, 0)), "square matrix"),
        ("matrix.npy", "square matrix"),
        ([["a"]], "real numbers"),
        ([[1, np.nan], [0, 1]], "nan at row 0, column 1"),
    ],
)
def test_what_is_no_matrix_is_refused(matrix, message):
    with pytest.raises(ValueError, match=message):
        diagnose(matrix)


@pytest.mark.parametrize("half", [np.triu, np.tril])
def test_a_triangle_of_distances_is_to_be_completed_not_averaged(half):
    distances = np.abs(np.subtract.outer(*[np.arange(300.0)] * 2))
    found = diagnose(half(distances))
    assert found.triangular and "add the matrix to its transpose" in str(found)
    assert "average" not in str(found)
    assert not diagnose(distances).triangular and not diagnose(np.eye(5)).triangular
