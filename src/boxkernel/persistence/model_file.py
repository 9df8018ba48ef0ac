"""`save` and `load`: a fitted model in a file that holds no code.

docs/reference/model-file.md gives the format. scikit-learn is imported only where it is needed.
"""

import os
import re
from collections.abc import Callable
from typing import Any

import boxkernel
from boxkernel.persistence.archive import (
    FORMAT_VERSION,
    blaming,
    newer_version,
    read_archive,
    write_archive,
)
from boxkernel.persistence.atomic import replacing
from boxkernel.persistence.codec import Packer, Unpacker
from boxkernel.persistence.objects import NewerLibraryError
from boxkernel.persistence.records import Unsaved
from boxkernel.persistence.stand_ins import stand_ins_for

Function = Callable[..., Any]


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file, which replaces any old one only once it is complete.

    Parameters
    ----------
    model : fitted estimator
        One of boxkernel's estimators or transformers, a `Pipeline` of those and scikit-learn's
        scalers, or a model that `load` gave. It may be inside a `FixedThresholdClassifier` or a
        `TunedThresholdClassifierCV`. A callable kernel or metric is not saved, and `load` must be
        given it again.
    path : str or path-like
    """
    from sklearn.model_selection import FixedThresholdClassifier
    from sklearn.utils.validation import check_is_fitted

    if not _is_estimator(model):
        raise ValueError(
            f"save takes a fitted model and then a path, not a {type(model).__name__}."
        )
    # A fixed threshold needs no fit of its own, if the classifier inside has had one.
    is_fixed = isinstance(model, FixedThresholdClassifier)
    check_is_fitted(getattr(model, "estimator_", model.estimator) if is_fixed else model)
    packer = Packer()
    content = packer.encode(model)
    manifest = {
        "boxkernel": boxkernel.__version__,
        "callables": packer.callables,
        "model": content,
    }
    with replacing(path) as stream:
        write_archive(stream, manifest, packer.arrays)


def load(
    path: str | os.PathLike[str], *, kernel: Function | None = None, metric: Function | None = None
) -> Any:
    """Read a model that `save` or the command line wrote. Nothing in the file is run.

    Parameters
    ----------
    path : str or path-like
    kernel, metric : callable, optional
        The callable that the model was fitted with, if it was fitted with one.

    Returns
    -------
    model
        The fitted estimator. A model from the command line predicts from a data frame with the
        training file's columns, and holds its estimator as `machine`.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, foreign, too large or from a newer version.
    """
    given = {role: f for role, f in (("kernel", kernel), ("metric", metric)) if f is not None}
    return _loaded(path, *_read(path), given)


def load_for_predicting(path: str) -> Any:
    """As `load`, but an automatic estimator comes as a stand-in, which has only `__model__`."""
    manifest, arrays = _read(path)
    # Only the estimators themselves can migrate, or notice a parameter of a later release.
    is_current = manifest["format"] == FORMAT_VERSION and not _is_newer(manifest)
    if not (is_current and (stand_ins := stand_ins_for(manifest.get("model")))):
        return _loaded(path, manifest, arrays, {})
    with blaming(path):
        return Unpacker(FORMAT_VERSION, arrays, {}, stand_ins).decode(manifest["model"])


def _loaded(
    path: str | os.PathLike[str],
    manifest: dict[str, Any],
    arrays: list[Any],
    given: dict[str, Function],
) -> Any:
    for role, name in manifest["callables"].items():
        if not callable(given.get(role)):
            raise ValueError(
                f"{path} was fitted with a callable {role}, {name}, which a model file does not "
                f"hold. Give it again, in Python: boxkernel.load(path, {role}=...)."
            )
    for role in given.keys() - manifest["callables"].keys():
        raise ValueError(f"{path} was not fitted with a callable {role}; leave out {role}=.")
    return _decode(path, manifest, Unpacker(manifest["format"], arrays, given))


def examine(path: str | os.PathLike[str]) -> tuple[Any, dict[str, Any]]:
    """A model to look at, which may lack its callable, and the file's own facts."""
    manifest, arrays = _read(path)
    absent: dict[str, Function] = {role: Unsaved(n) for role, n in manifest["callables"].items()}
    model = _decode(path, manifest, Unpacker(manifest["format"], arrays, absent))
    return model, {key: manifest[key] for key in ("format", "boxkernel", "callables")}


def _read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], list[Any]]:
    with open(path, "rb") as stream:
        manifest, arrays = read_archive(stream, str(path))
    with blaming(str(path)):
        manifest["callables"] = {str(k): str(v) for k, v in manifest["callables"].items()}
        manifest["boxkernel"] = str(manifest["boxkernel"])
    return manifest, arrays


def _decode(path: str | os.PathLike[str], manifest: dict[str, Any], unpacker: Unpacker) -> Any:
    try:
        with blaming(str(path), NewerLibraryError):
            model = unpacker.decode(manifest["model"])
            if not _is_estimator(model):
                raise ValueError("it holds no model")
            return model
    except NewerLibraryError as error:
        raise ValueError(f"{path} {error}") from None
    except ValueError:
        # An intact file may name a machine or a parameter that this release does not have yet.
        if _is_newer(manifest):
            raise newer_version(str(path), manifest) from None
        raise


def _is_estimator(value: Any) -> bool:
    from sklearn.base import BaseEstimator

    return isinstance(value, BaseEstimator)


def _is_newer(manifest: dict[str, Any]) -> bool:
    return _release(manifest["boxkernel"]) > _release(boxkernel.__version__)


def _release(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"[0-9]{1,9}", version)[:3]]
