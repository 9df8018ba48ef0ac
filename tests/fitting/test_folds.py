import numpy as np
import pytest
from sklearn.model_selection import TimeSeriesSplit

from boxkernel.fitting.folds import make_folds


@pytest.mark.parametrize("counts", [(50, 23), (40, 3, 1), (2, 2, 2)])
def test_folds_partition_the_rows_and_spread_each_class(counts):
    y = np.repeat(list("abc")[: len(counts)], counts)
    folds = make_folds(y, 5, classify=True)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(y)))
    for train, test in folds:
        assert sorted([*train, *test]) == list(range(len(y)))
    for label in set(y):
        assert np.ptp([np.sum(y[test] == label) for _, test in folds]) <= 1
    assert np.ptp([len(test) for _, test in folds]) <= 1


def test_the_seed_fixes_the_shuffle():
    y = np.arange(30.0)
    first, again, other = (make_folds(y, 3, classify=False, seed=s)[0][1] for s in (0, 0, 1))
    assert list(first) == list(again) != list(other)


def test_few_rows_give_one_fold_each_and_one_fold_is_refused():
    assert len(make_folds([0, 1, 1], 5, classify=True)) == 3
    with pytest.raises(ValueError, match="at least 2 folds"):
        make_folds([0, 1, 1], 1, classify=True)


@pytest.mark.parametrize("seed", range(5))
def test_groups_stay_whole_and_spread_a_rare_class(seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.arange(60).repeat(rng.integers(1, 12, 60)))
    y = groups < 7
    folds = make_folds(y, 5, classify=True, groups=groups, seed=seed)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(y)))
    for train, test in folds:
        assert not set(groups[train]) & set(groups[test]) and len(train) + len(test) == len(y)
        assert y[test].any() and len(test) == pytest.approx(len(y) / 5, rel=0.25)
    other = make_folds(y, 5, classify=True, groups=groups, seed=seed + 1)
    assert {tuple(test) for _, test in folds} != {tuple(test) for _, test in other}


def test_as_many_groups_as_folds_fill_them_all():
    groups = np.repeat(list("abcd"), [50, 1, 1, 2])
    folds = make_folds(groups == "a", 4, classify=True, groups=groups)
    assert sorted(len(test) for _, test in folds) == [1, 1, 2, 50]


@pytest.mark.parametrize("rows", [6, 47, 120])
def test_folds_by_time_are_scikit_learns_in_any_order_of_rows(rows):
    times = np.random.default_rng(0).permutation(rows)
    folds = make_folds(times, 5, classify=False, times=times)
    for (train, test), expected in zip(folds, TimeSeriesSplit(5).split(times), strict=True):
        assert [sorted(times[train]), sorted(times[test])] == list(map(list, expected))


@pytest.mark.parametrize("counts", [(90, 1, 1, 1), (1, 1, 1, 90), (1, 90, 1, 1), (9,) * 11])
def test_equal_times_are_never_parted(counts):
    times = np.arange(len(counts)).repeat(counts)
    folds = make_folds(times, 3, classify=False, times=times)
    assert len(folds) == 3
    assert all(times[train].max() < times[test].min() for train, test in folds)


def test_with_times_and_groups_a_tested_group_leaves_the_past():
    times, groups = np.arange(12), np.array(list("aabbcadddeeb"))
    folds = make_folds(times, 2, classify=False, times=times, groups=groups)
    assert ["".join(groups[train]) for train, _ in folds] == ["bb", "aaca"]
