"""ARFF's words, and what its header declares: each attribute's type, and which is the target."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from boxkernel.readers.dates import DateFormat
from boxkernel.readers.numbers import Numerals
from boxkernel.readers.table import USUAL_NAMES, WORDS, Declarations, distinct_names, fold
from boxkernel.runtime.limits import MAX_COLUMNS, check_limit
from boxkernel.runtime.wording import quoted

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_KEEL_LIST = re.compile(r"@(input|output)s?\b(.*)", re.IGNORECASE)
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[,{{}}]|[^\s,%{{}}]+")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_KINDS = dict.fromkeys(("numeric", "real", "integer"), "numeric")
_KINDS |= {kind: kind for kind in ("string", "date", "unknown")}
_NOTATIONS: dict[str, Any] = {"numeric": Numerals(), "string": WORDS}
# The letters of Java's SimpleDateFormat, as strptime has them.
_DATE_FIELDS = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"} | {
    letter: f"%{code}" for letter, code in zip("yMdDHhmsSaEZXz", "YmdjHIMSfpazzZ", strict=True)
}


def content_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    for line, text in enumerate(lines, 1):
        if (text := text.strip()) and not text.startswith(("%", "```")):
            yield line, text


def tokens(text: str) -> list[str]:
    """Words in their quotes, commas and braces, without a closing comment."""
    return [token for token in _TOKEN.findall(text) if not token.startswith("%")]


def fields(words: list[str]) -> list[list[str]]:
    """The words between commas, without their quotes."""
    parts: list[list[str]] = [[]]
    for word in words:
        if word == ",":
            parts.append([])
        else:
            parts[-1].append(_unquoted(word))
    return parts


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def values_in(words: list[str]) -> list[str]:
    """The values of a list. Weka also takes tabs and spaces between them, in place of commas."""
    parts = fields(words)
    return parts[0] if len(parts) == 1 else [" ".join(part) for part in parts]


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str  # "nominal", or one of _KINDS
    values: list[str] = field(default_factory=list)  # that a nominal attribute may take
    date_format: str = ""

    @classmethod
    def parse(cls, text: str, where: str) -> Self:
        if not (match := _ATTRIBUTE.fullmatch(text)) or not (words := tokens(match[2])):
            raise ValueError(f"{where}: expected @attribute, not {quoted(text)}.")
        name = _unquoted(match[1])
        if words[0] == "{" and "}" in words:
            return cls(name, "nominal", values_in(words[1 : words.index("}")]))
        kind = _KINDS.get(words[0].lower().partition("[")[0])  # KEEL adds a range
        if kind is None:
            raise ValueError(f"{where}: the type {quoted(match[2])} is not supported.")
        pattern = _unquoted(words[1]) if kind == "date" and len(words) > 1 else ""
        return cls(name, kind, date_format=_for_strptime(pattern))

    @property
    def default(self) -> str:
        """What a sparse row means by leaving it out."""
        return self.values[0] if self.values else "0" if self.kind == "numeric" else ""


def _for_strptime(pattern: str) -> str:
    def code(match: re.Match[str]) -> str:
        return match[1] or _DATE_FIELDS.get(match[0]) or _DATE_FIELDS.get(match[2], match[0])

    return re.sub(r"'([^']+)'|([A-Za-z])\2*", code, pattern)


@dataclass(frozen=True)
class Header:
    attributes: dict[str, Attribute]  # under the names of the table's columns
    inputs: list[str]  # KEEL's lists, which ARFF proper leaves empty
    outputs: list[str]

    @classmethod
    def read(cls, rows: Iterator[tuple[int, str]], source: str) -> Self:
        attributes: list[Attribute] = []
        lists: dict[str, list[str]] = {"input": [], "output": []}
        for line, text in rows:
            if text.lower().startswith("@data") and attributes:
                names = distinct_names([attribute.name for attribute in attributes], source)
                return cls(dict(zip(names, attributes, strict=True)), *lists.values())
            if match := _KEEL_LIST.fullmatch(text):
                lists[match[1].lower()] += map(fold, values_in(tokens(match[2])))
            elif not text.lower().startswith("@relation"):
                attributes.append(Attribute.parse(text, f"{source}, line {line}"))
                check_limit(len(attributes), MAX_COLUMNS, owner=source, unit="columns or more")
        raise ValueError(f"{source} has no @data line.")

    def declarations(self) -> Declarations:
        attributes, target = self.attributes.items(), self._target()
        flaws = {name: "of an unknown type" for name, a in attributes if a.kind == "unknown"}
        if inputs := set(self.inputs):
            others = (name for name in self.attributes if fold(name) not in inputs)
            flaws |= {name: "not among the inputs" for name in others if name != target}
        notations = {name: _NOTATIONS[a.kind] for name, a in attributes if a.kind in _NOTATIONS}
        notations |= {n: DateFormat(pattern=a.date_format) for n, a in attributes if a.date_format}
        return Declarations(notations, flaws, target, list(self.attributes))

    def _target(self) -> str | None:
        """The default target: KEEL's output, or a name such as "class", or the last attribute."""
        if outputs := [name for name in self.attributes if fold(name) in self.outputs]:
            return outputs[0] if len(outputs) == 1 else None
        *_, last = self.attributes
        usual = [name for name in self.attributes if fold(name) in USUAL_NAMES]
        if self.attributes[last].kind == "nominal":  # then a numeric y is a coordinate
            usual = [n for n in usual if (fold(n), self.attributes[n].kind) != ("y", "numeric")]
        return usual[0] if len(usual) == 1 else last
