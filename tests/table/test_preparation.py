import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

from boxkernel import TableEncoder

pytestmark = pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")

ORACLES = {
    "standard": StandardScaler(),
    "range": MinMaxScaler((-1, 1)),
    "none": FunctionTransformer(),
}


def rows(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(3, 2, (50, 4)) * (rng.random((50, 4)) < [1, 0.8, 0.3, 0.1])
    X[rng.random(X.shape) < 0.1] = np.nan
    return X


@pytest.mark.parametrize("scale", ORACLES)
def test_numbers_are_prepared_from_the_training_rows_as_scikit_learn_would(scale):
    train, test = rows(0), rows(1)
    expected = make_pipeline(SimpleImputer(strategy="median"), ORACLES[scale]).fit(train)
    assert np.allclose(
        TableEncoder(scale=scale).fit(train).transform(test), expected.transform(test)
    )
    np.testing.assert_array_equal(train, rows(0))


@pytest.mark.parametrize("scale", ORACLES)
def test_sparse_rows_stay_sparse_at_the_same_distances(scale):
    X = np.c_[np.arange(50) % 3, rows(0)]
    packed = sparse.csr_matrix(X)
    prepared = TableEncoder(scale=scale, categorical=(0,)).fit_transform(packed)
    assert prepared.nnz <= packed.nnz + 50
    expected = TableEncoder(scale=scale, categorical=(0,)).fit_transform(X)
    assert np.allclose(pdist(prepared.toarray()), pdist(expected))


def test_categories_are_those_of_the_training_rows():
    preparation = TableEncoder(categorical=(0,)).fit(np.array([[0], [2], [np.nan]]))
    coded = preparation.transform(np.array([[np.nan], [0], [2], [1], [-1]]))
    assert coded.tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize("scale", ORACLES)
def test_constant_and_empty_columns_stay_finite(scale):
    X = np.array([[0.1, np.nan]] * 3)
    assert np.isfinite(TableEncoder(scale=scale).fit(X).transform(X + 1)).all()


def test_a_later_date_counts_as_the_last_of_training():
    """Far beyond the training period, a local kernel would give every row the same score."""
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=200, freq="7D")})
    encoder = TableEncoder().fit(days[:20])
    trend = encoder.transform(days)[:, 0]
    assert (np.diff(trend[:20]) > 0).all() and (trend[20:] == trend[19]).all()
