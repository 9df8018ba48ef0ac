"""How an estimator is declared: its parameters are dataclass fields, and document themselves."""

import inspect
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from typing import Any, Generic, TypeVar, cast, dataclass_transform

from boxkernel.estimators.parameters import Rule, refuse_foreign, rules_of

Class = TypeVar("Class", bound=type)
Value = TypeVar("Value")
_SECTION = re.compile(r"^(?=\w[\w ]*\n-{3,}$)", re.MULTILINE)
_HEADING = "Parameters\n----------\n"


class on_demand(Generic[Value]):
    """A fitted attribute that takes work to give. One that the estimator holds comes first."""

    def __init__(self, work_out: Callable[[Any], Value]) -> None:
        self.work_out, self.__doc__ = work_out, work_out.__doc__

    def __get__(self, model: Any, owner: type | None = None) -> Value:
        return cast(Value, self) if model is None else self.work_out(model)


@dataclass_transform(kw_only_default=True, eq_default=False)
def estimator(cls: Class) -> Class:
    """Make the fields keyword-only parameters, and list all of them in the docstring.

    The entries that the class documents come first. The rest are taken from the shared vocabulary.
    """
    cls = dataclass(kw_only=True, repr=False, eq=False)(cls)  # type: ignore[assignment]
    for name, error in {"__init__": TypeError, "set_params": ValueError}.items():
        setattr(cls, name, _naming_equivalents(inspect.unwrap(getattr(cls, name)), error))
    if cls.__doc__ is None:  # under python -OO
        return cls
    summary, *sections = _SECTION.split(inspect.cleandoc(cls.__doc__))
    section = sections.pop(0) if sections and sections[0].startswith(_HEADING) else _HEADING
    described = re.findall(r"^(\w+) :", section, re.MULTILINE)
    rules = rules_of(cls)
    shared = [
        _entry(f.name, f.default, rules[f.name]) for f in fields(cls) if f.name not in described
    ]
    parts = [summary, "\n".join([section.rstrip(), *shared]), *sections]
    cls.__doc__ = "\n\n".join(part.strip() for part in parts)
    return cls


def _naming_equivalents(method: Callable[..., Any], error: type[Exception]) -> Callable[..., Any]:
    @wraps(method)
    def checked(self: Any, *arguments: Any, **parameters: Any) -> Any:
        refuse_foreign(self, parameters, error)
        return method(self, *arguments, **parameters)

    return checked


def _entry(name: str, default: object, rule: Rule) -> str:
    shown = f'"{default}"' if isinstance(default, str) else default
    meaning = textwrap.fill(rule.meaning, 96, initial_indent="    ", subsequent_indent="    ")
    return f"{name} : {rule.kind}, default={shown}\n{meaning}"
