"""Messages that carry the parameters they name as data.

Python reads `rank=300` where the command line reads `--rank 300`. A Message is an ordinary string
in Python's words, so it goes into any error, warning or log record, and it keeps its parts for a
front end that spells them differently.
"""

from collections.abc import Callable
from typing import NamedTuple, Self


class Setting(NamedTuple):
    """A parameter, with a value unless that is left out."""

    name: str
    value: object = ...

    def __str__(self) -> str:
        if self.value is ...:
            return self.name
        if isinstance(self.value, float):
            return f"{self.name}={self.value:g}"
        quote = '"' * isinstance(self.value, str)
        return f"{self.name}={quote}{self.value}{quote}"


class Message(str):
    """Text and Settings, joined. A part may be a Message itself."""

    parts: tuple[str | Setting, ...]

    def __new__(cls, *parts: str | Setting) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message


def text_of(problem: BaseException) -> str:
    """What an error or a warning says, as the Message that it was given if it was given one."""
    first = problem.args[0] if len(problem.args) == 1 else None
    return first if isinstance(first, Message) else str(problem)


def spelt(text: str | Setting, spell: Callable[[Setting], str]) -> str:
    """The text with each Setting in other words."""
    if isinstance(text, Setting):
        return spell(text)
    return "".join(spelt(part, spell) for part in text.parts) if isinstance(text, Message) else text
