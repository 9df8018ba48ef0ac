"""A pytest plugin that puts our five classes in scikit-learn's place, for its own tests of them.

Only the tests that fit or make one of the five are reported: the files test linear SVMs too.
"""

import json
import os

import pytest
import sklearn.svm

import boxkernel.svm
from boxkernel.estimators.drop_in.adapter import Adapter

for name in boxkernel.svm.__all__:
    setattr(sklearn.svm, name, getattr(boxkernel.svm, name))

_outcomes, _used = {}, []
Adapter.__new__ = lambda cls, *args, **kwargs: _used.append(cls) or object.__new__(cls)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    given = getattr(getattr(item, "callspec", None), "params", {}).values()
    _used[:] = [value for value in given if isinstance(value, Adapter)]
    try:
        result = yield
    except BaseException as error:
        _outcomes[item.nodeid] = repr(error)[:300]
        raise
    if _used:
        _outcomes[item.nodeid] = "passed"
    return result


def pytest_sessionfinish():
    with open(os.environ["OUTCOMES"], "w") as file:
        json.dump(_outcomes, file)
