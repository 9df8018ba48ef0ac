"""Taking an object apart into what its Record lists, and putting it together again."""

import inspect
from importlib.metadata import version
from types import UnionType
from typing import Any, get_args, get_origin

from boxkernel.persistence.records import Record, Values


class NewerLibraryError(ValueError):
    """The file is sound, but uses an option that the installed scikit-learn lacks."""


def take_apart(record: Record, value: Any, *, complete: bool) -> tuple[Values, Values]:
    """The fields and the state. With `complete`, attributes that wait for first use are too."""
    if record.fields is None:
        fields = value.get_params(deep=False)
    else:
        fields = {name: getattr(value, name) for name in record.fields}
    if record.is_foreign:
        fields |= _options_in_use(value)
    if record.state == ():
        return fields, {}
    state = (value.__getstate__() if complete else vars(value)).items()
    held = {key: item for key, item in state if record.holds(key)}
    if held:  # or else it is not fitted
        held |= {name: get(value) for name, (get, _) in record.hidden.items()}
    return fields, held


def put_together(record: Record, fields: Values, state: Values) -> Any:
    """The object. Whatever is malformed raises an error of some kind."""
    if record.is_foreign:
        _check_installed(record.kind, fields)
    elif record.fields is not None:
        _check_types(fields, record.fields)
    hidden = {name: state.pop(name) for name in record.hidden if name in state}
    for name in state:
        if not record.holds(name):
            raise ValueError(f"it sets {name!r}, which is not a fitted attribute")
    value = record.kind(**fields)
    if record.is_foreign:  # whose __setstate__ only compares the versions of a pickle
        vars(value).update(state)
    elif state:
        value.__setstate__(vars(value) | state)
    for name, item in hidden.items():
        record.hidden[name][1](value, item)
    if record.check:
        record.check(value)
    return value


def _options_in_use(value: Any) -> Values:
    """A later scikit-learn adds options. Only one that is set needs that release to load."""
    parameters = inspect.signature(type(value)).parameters.values()
    options = ((p.name, getattr(value, p.name), p.default) for p in parameters)
    return {name: option for name, option, default in options if option is not default}


def _check_installed(kind: type, fields: Values) -> None:
    for name in fields.keys() - inspect.signature(kind).parameters.keys():
        raise NewerLibraryError(
            f"uses the option {name!r:.40} of {kind.__name__}, which scikit-learn "
            f"{version('scikit-learn')} lacks. Upgrade scikit-learn to open it."
        )


def _check_types(fields: Values, types: Any) -> None:
    for name, value in fields.items():
        if name not in types:
            raise ValueError(f"it has the unknown field {name!r}")
        if not _is_of(value, types[name]):
            raise ValueError(f"the field {name!r} has the wrong type")


def _is_of(value: Any, annotation: Any) -> bool:
    kind, inner = get_origin(annotation) or annotation, get_args(annotation)
    if kind is UnionType:
        return any(_is_of(value, choice) for choice in inner)
    if kind is Any or not isinstance(value, kind):
        return kind is Any
    if inner and kind is dict:
        return all(_is_of(k, inner[0]) and _is_of(item, inner[1]) for k, item in value.items())
    return not inner or all(_is_of(item, inner[0]) for item in value)
