import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_checks as checks

from boxkernel import TableEncoder, TableWarning
from tests.forms import plants

TRAIN, NEW = (plants(rows, seed).drop(columns="kind") for rows, seed in ((60, 0), (20, 1)))
quietly = pytest.mark.filterwarnings("ignore::boxkernel.TableWarning")


@quietly
@checks.parametrize_with_checks([TableEncoder()])
def test_scikit_learn(estimator, check):
    check(estimator)


@quietly
@pytest.mark.parametrize(
    "check",
    [
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
    ],
)
def test_names_and_frames_out(check):
    check("TableEncoder", TableEncoder())


@quietly
def test_it_equals_scikit_learns_own_steps():
    train = TRAIN.mask(np.random.default_rng(0).random(TRAIN.shape) < 0.1)
    new = NEW.assign(soil=NEW.soil.replace("clay", "peat"), seeds=NEW.seeds.mask(NEW.index < 2))
    oracle = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), ["height", "seeds"]),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["soil"]),
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    expected = oracle.fit(train).transform(new)
    found = TableEncoder().set_output(transform="pandas").fit(train).transform(new)
    assert sorted(found) == sorted(expected)
    assert_allclose(found[list(expected)], expected)


def test_every_form_of_the_rows_gives_the_same_numbers():
    polars = pytest.importorskip("polars")
    forms = [
        lambda frame: polars.DataFrame(frame.to_dict("list")),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.to_numpy(),
        lambda frame: frame.to_numpy().tolist(),
        lambda frame: frame.astype({"soil": "category", "seeds": "Int64", "height": str}),
    ]
    encoder = pickle.loads(pickle.dumps(TableEncoder().fit(TRAIN)))
    expected = encoder.transform(NEW)
    with warnings.catch_warnings(action="error"):
        for form in forms:
            assert_allclose(encoder.transform(form(NEW)), expected)
        for form in forms:
            assert_allclose(TableEncoder().fit(form(TRAIN)).transform(form(NEW)), expected)
        assert_allclose(encoder.transform(NEW.iloc[:, ::-1].assign(more=1)), expected)
        assert_allclose(encoder.transform(NEW.iloc[3].to_dict()), expected[3:4])


def test_columns_are_chosen_by_name_position_or_mask():
    frame = TRAIN.assign(zone=np.arange(60) % 2 + 7)
    for given in ("zone", ["zone"], [3], [-1], [False, False, False, True]):
        encoder = TableEncoder(categorical=given, drop=["soil"]).fit(frame)
        assert list(encoder.get_feature_names_out()) == ["height", "seeds", "zone_7", "zone_8"]
    with pytest.raises(ValueError, match=r"no column 'zones' \(keep\)"):
        TableEncoder(keep=["zones"]).fit(frame)
    with pytest.raises(ValueError, match="drop leaves out 'zone'"):
        TableEncoder(keep=["zone"], drop=[3]).fit(frame)


def test_an_array_of_numbers_keeps_its_columns_and_a_sparse_one_stays_sparse():
    X = np.c_[np.arange(30), np.ones(30), np.arange(30) % 3]
    encoder = TableEncoder(categorical=[2], scale="none")
    expected = np.c_[X[:, :2], np.eye(3)[np.arange(30) % 3]]
    assert_allclose(encoder.fit_transform(X), expected)
    assert_allclose(encoder.fit_transform(sparse.csr_array(X)).toarray(), expected)
    assert list(encoder.get_feature_names_out()) == ["x0", "x1", "x2_0", "x2_1", "x2_2"]


def test_guesses_are_warnings_at_the_callers_line():
    encoder = TableEncoder().fit(TRAIN)
    with pytest.warns(TableWarning, match="training did not see: 1 in 'soil'"):
        encoder.transform({"height": 1, "seeds": 2, "soil": "peat"})
    with pytest.warns(TableWarning, match="1 missing cell: 1 in 'seeds'") as caught:
        encoder.fit(TRAIN.assign(seeds=TRAIN.seeds.mask(TRAIN.index == 4)))
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.raises(ValueError, match="lacks 1 column that the model needs: 'seeds'"):
        encoder.transform({"height": 1, "soil": "clay"})


def test_identifiers_are_left_out_unless_kept():
    frame = TRAIN.assign(id=np.arange(60) + 500)
    with pytest.warns(TableWarning, match=r"Left out as an identifier: 'id' \(keep"):
        assert TableEncoder().fit(frame).left_out_ == {"id": "an identifier"}
    assert "id" in TableEncoder(keep=["id"]).fit(frame).get_feature_names_out()


def test_a_frames_own_categories_are_categories_and_many_can_come_as_a_frame():
    frame = pd.DataFrame({"zone": pd.Categorical(np.arange(1200))})
    assert sparse.issparse(TableEncoder().fit_transform(frame))
    encoded = TableEncoder().set_output(transform="pandas").fit_transform(frame)
    assert encoded.shape == (1200, 1200) and encoded.zone_7[7] == encoded.zone_7.sum() == 1
