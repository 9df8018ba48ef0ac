"""The rules of docs/architecture.md that import-linter cannot check."""

import ast
import inspect
import pickle
import re
import subprocess
import sys
from collections import defaultdict

import pytest
from numpy.testing import assert_array_equal

from tests.data import ROOT
from tests.machines import ESTIMATORS, each_machine, problem, scores

SOURCE = ROOT / "src" / "boxkernel"
each_estimator = pytest.mark.parametrize("kind", ESTIMATORS, ids=lambda kind: kind.__name__)


@each_estimator
def test_no_estimator_has_more_than_three_ancestors_of_ours(kind):
    assert sum(base.__module__.startswith("boxkernel") for base in kind.__mro__[1:]) <= 3


@each_estimator
def test_a_docstring_lists_every_parameter(kind):
    section = re.search(r"Parameters\n-+\n(.*?)(\n\w+\n-+\n|$)", inspect.getdoc(kind), re.DOTALL)
    listed = re.findall(r"^(\w+) :", section[1], re.MULTILINE)
    assert sorted(listed) == sorted(inspect.signature(kind).parameters)


@pytest.mark.slow
def test_no_package_reads_the_underscore_names_of_another():
    defined, read = defaultdict(set), set()
    for path in SOURCE.rglob("*.py"):
        package = path.relative_to(SOURCE).parts[0]
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                defined[node.name].add(package)
            elif isinstance(node, ast.ImportFrom):
                read |= {(package, alias.name) for alias in node.names}
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
                read.add((package, node.attr))
            elif isinstance(getattr(node, "ctx", None), ast.Store):
                defined[getattr(node, "id", None) or getattr(node, "attr", None)].add(package)
    private = {(package, name) for package, name in read if re.fullmatch(r"_[^_].*", name)}
    assert private
    assert [use for use in private if defined[use[1]] and use[0] not in defined[use[1]]] == []


@each_machine()
def test_a_pickle_holds_parameters_and_fitted_attributes_alone(machine):
    X, y = problem(machine)
    model = machine().fit(X, y)
    before = pickle.dumps(model)
    expected = scores(model, X)
    assert pickle.dumps(model) == before
    kept = model.__getstate__().keys() - model.get_params().keys() - {"_sklearn_version"}
    assert all(re.fullmatch(r"[a-z].*_", name) for name in kept)
    assert_array_equal(scores(pickle.loads(before), X), expected)


@each_machine()
def test_a_notebook_shows_a_model_without_further_work(machine):
    model = machine().fit(*problem(machine))
    held = set(vars(model))
    assert machine.__name__ in model._repr_html_()
    assert set(dir(model)) >= held == set(vars(model))


@pytest.mark.slow
def test_a_type_checker_knows_the_names_and_their_arguments(tmp_path):
    lines = [
        "from boxkernel import BoxKernelClassifier, SupportVectorRegressor",
        "BoxKernelClassifier(margin=1.0, sigma='scale', probability=True)",
        "BoxKernelClassifier(margn=1.0)",
        "SupportVectorRegressor(C='high')",
        "from boxkernel import BoxClassifier",
    ]
    (tmp_path / "script.py").write_text("\n".join(lines))
    (tmp_path / "mypy.ini").write_text(f"[mypy]\nmypy_path = {SOURCE.parent}")
    options = ["--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]
    command = [sys.executable, "-m", "mypy", *options, "script.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    found = re.findall(r"script.py:(\d): error: .*\[(.*)\]", done.stdout)
    assert found == [("3", "call-arg"), ("4", "arg-type"), ("5", "attr-defined")], done
