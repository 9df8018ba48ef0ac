"""Sizes beyond which input is refused. docs/reference/files.md states them."""

MAX_COLUMNS = 100_000
MAX_SPARSE_COLUMNS = 10_000_000
MAX_CATEGORIES = 1_000_000
MAX_CLASSES = 1_000
MAX_LINE_CHARACTERS = 2**25
MAX_UNPACKED_BYTES = 2**33
MAX_MANIFEST_BYTES = 2**28


def check_limit(count: int, limit: int, *, owner: str, unit: str) -> None:
    if count > limit:
        raise ValueError(f"{owner} has {count:,} {unit}; the limit is {limit:,}.")
