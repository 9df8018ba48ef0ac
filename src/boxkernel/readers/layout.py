"""What the user, or a model, says about how a file is laid out."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Whatever is None is worked out from the file."""

    encoding: str | None = None
    separator: str | None = None  # " " stands for any run of white space
    decimal: str | None = None
    header: bool | None = None
    skip: int | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    keeps_empty_rows: bool = False  # so that predictions stay row for row
    usually_header: bool = True  # what to assume where the rows show little
    expected: tuple[str, ...] = ()  # column names that are wanted, and so point to the header
    worded: tuple[str, ...] = ()  # those of them that hold words, whatever their cells look like
