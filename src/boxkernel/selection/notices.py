"""Warnings from many fits, held back so that each is given once."""

from collections.abc import Iterator
from contextlib import contextmanager

from sklearn.exceptions import ConvergenceWarning

from boxkernel.runtime.messages import Message, text_of
from boxkernel.runtime.warning import redirected, warn

Notice = tuple[type[Warning], str]


@contextmanager
def held_back() -> Iterator[list[Notice]]:
    """Yields a list, to which this thread's warnings go in place of the screen."""
    notices: list[Notice] = []
    with redirected(lambda warning: notices.append((type(warning), text_of(warning)))):
        yield notices


def release(notices: list[Notice], fits: int) -> None:
    """Give each distinct warning once, and one for all the fits that did not converge."""
    short = [text for category, text in notices if issubclass(category, ConvergenceWarning)]
    if short:
        count = f"{len(short)} of the search's {fits} fits stopped short. The first: "
        warn(Message(count, short[0]), ConvergenceWarning)
    for category, text in dict.fromkeys(notices):
        if not issubclass(category, ConvergenceWarning):
            warn(text, category)
