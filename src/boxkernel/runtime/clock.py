"""The clock of a fit that has a time limit."""

import math
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Clock:
    """`deadline` is on the scale of time.monotonic."""

    deadline: float = math.inf

    @classmethod
    def of(cls, seconds: float | None) -> "Clock":
        """A clock that runs out in that many seconds, or never."""
        return cls(time.monotonic() + (seconds or math.inf))

    @property
    def is_limited(self) -> bool:
        return self.deadline < math.inf

    @property
    def is_up(self) -> bool:
        return time.monotonic() > self.deadline

    @property
    def left(self) -> float:
        """The seconds that remain."""
        return max(self.deadline - time.monotonic(), 0.0)

    def share(self, share: float) -> "Clock":
        """A clock with a share of the time that is left."""
        return Clock(min(time.monotonic() + share * self.left, self.deadline))
