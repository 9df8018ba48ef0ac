"""How much memory a fit may use, and the refusal when that is too little."""

import math
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import product
from numbers import Real
from pathlib import Path

import psutil

from boxkernel.runtime.messages import Message, Setting

#: The share of the available memory that a fit takes when it is given no limit.
DEFAULT_SHARE = 0.6
# Caches that count as used in a control group, but that the system gives up on demand.
_RECLAIMABLE = ("inactive_file", "active_file", "slab_reclaimable")
_PREFIXES = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_SIZE = re.compile(r"\s*(\d+\.?\d*(?:e\d+)?)\s*([kmgt]?)(i?)b?\s*", re.IGNORECASE)


class MemoryLimitError(MemoryError, ValueError):
    """A fit was refused before allocating, because it would not fit in memory."""


def parse_size(size: object) -> int:
    """Bytes, from a number or from text such as "2GB" (decimal) or "512MiB" (binary)."""
    if isinstance(size, str) and (match := _SIZE.fullmatch(size)):
        number, prefix, binary = match.groups()
        count = float(number) * (1024 if binary else 1000) ** _PREFIXES[prefix.lower()]
    else:
        count = float(size) if isinstance(size, Real) and not isinstance(size, bool) else 0.0
    if not 1 <= count < float("inf"):
        rule = f' must be a number of bytes or text like "2GB", got {size!r}'
        raise ValueError(Message(Setting("memory_limit"), rule))
    return int(count)


def describe_size(count: float) -> str:
    """A size in the form that `memory_limit` accepts."""
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} TB"


def describe_need(count: float) -> str:
    """A size rounded up, so that it is enough when it is given as `memory_limit`."""
    step = 10 ** max(len(str(int(count))) - 3, 0)
    return describe_size(math.ceil(count / step) * step)


@dataclass(frozen=True)
class Budget:
    """The bytes that a piece of work may use."""

    allowed: int

    @classmethod
    def of(cls, memory_limit: object) -> "Budget":
        """The budget for a `memory_limit`. It is never more than the memory that is available."""
        available = available_memory()
        if memory_limit is None:
            return cls(int(DEFAULT_SHARE * available))
        return cls(min(parse_size(memory_limit), available))

    def require(self, needed: float, purpose: str, advice: str = "") -> None:
        """Refuse, naming the purpose and both sizes, unless `needed` bytes are within it."""
        if needed > self.allowed:
            limit = Setting("memory_limit")
            raise MemoryLimitError(
                Message(
                    purpose,
                    f" needs {describe_need(needed)} of memory, but ",
                    limit,
                    f" and the free memory allow {describe_size(max(self.allowed, 0))}. ",
                    advice or Message("Raise ", limit, " or use fewer rows."),
                )
            )


def available_memory() -> int:
    """Free memory, within the limits of the container and of the process."""
    rooms = psutil.virtual_memory().available, *_container_room(), *_process_room()
    return max(0, int(min(rooms)))


def _process_room() -> Iterator[int]:
    """What is left under `ulimit -v` and `ulimit -d`."""
    if sys.platform != "linux":
        return
    import resource

    for kind, usage in ((resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data")):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield limit - getattr(psutil.Process().memory_info(), usage)


def _container_room() -> Iterator[int]:
    for folder, limit, usage, prefix in _limited_groups():
        with suppress(OSError, ValueError):
            stats = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            used = int((folder / usage).read_text())
            used -= sum(int(stats.get(prefix + name, 0)) for name in _RECLAIMABLE)
            yield int((folder / limit).read_text()) - used


@cache
def _limited_groups(root: Path = Path("/")) -> list[tuple[Path, str, str, str]]:
    """This process's control groups (version 2 or 1), and their parents, that limit memory."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return []
    # Above memory.high a process is not killed, but it is slowed to a crawl.
    layouts = {
        "": (("memory.max", "memory.high"), "memory.current", ""),
        "memory": (("memory.limit_in_bytes",), "memory.usage_in_bytes", "total_"),
    }
    groups = []
    for _, controller, path in (line.split(":", 2) for line in lines):
        if controller not in layouts:
            continue
        innermost, (limits, usage, prefix) = Path(path.lstrip("/")), layouts[controller]
        for group, limit in product((innermost, *innermost.parents), limits):
            folder = root / "sys/fs/cgroup" / controller / group
            with suppress(OSError, ValueError):  # "max" stands for no limit
                if int((folder / limit).read_text()) < 2**60:
                    groups.append((folder, limit, usage, prefix))
    return groups
