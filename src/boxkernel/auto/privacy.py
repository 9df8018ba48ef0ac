"""What an automatic model forgets, so that its file holds no personal data that it has no use for.

A level that only one row has may name a person, and can teach next to nothing.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from boxkernel.readers.spelling import canonical
from boxkernel.runtime.arrays import Floats, Mask
from boxkernel.table.columns.category import Category
from boxkernel.table.columns.text import Text, digest
from boxkernel.table.schema import Schema, TypedTable


def without_lone_levels(
    table: TypedTable, weights: Floats, kept: Collection[str] = ()
) -> TypedTable:
    """The table with each level that is seen once as an unseen one, and its phrases hashed."""
    columns = dict(table.schema.columns)
    for name, column in table.schema.columns.items():
        if isinstance(column, Text) and not column.are_hashed:
            columns[name] = Text([digest(phrase) for phrase in column.phrases], are_hashed=True)
        elif isinstance(column, Category) and name not in kept:
            codes = table.values(name)
            known = codes[(codes >= 0) & (weights > 0)].astype(np.intp)
            counts = np.bincount(known, minlength=len(column.levels))
            if (counts < 2).any():
                columns[name] = _only(
                    column, counts > 1, column.forgotten + int(np.sum(counts == 1))
                )
    if columns == table.schema.columns:
        return table
    return table.under(replace(table.schema, columns=columns))


def _only(column: Category, kept: Mask, lone: int) -> Category:
    levels = [level for level, is_kept in zip(column.levels, kept, strict=True) if is_kept]
    known = set(levels)
    aliases = {text: level for text, level in column.aliases.items() if level in known}
    is_folded = len(set(map(canonical, levels))) < len(levels)
    return Category(levels, aliases, is_folded, lone)


def without_levels(schema: Schema, names: Collection[str]) -> Schema:
    """The Schema with no level left in some categories. Their features keep their places."""
    blank = {
        name: Category([], is_folded=column.is_folded)
        for name in names
        if isinstance(column := schema.column(name), Category)
    }
    return replace(schema, columns=schema.columns | blank) if blank else schema


def with_levels_of(schema: Schema, others: list[Schema]) -> Schema:
    """The Schema with only the levels that at least one of the others has kept."""
    columns = dict(others[0].columns)
    for name, column in schema.columns.items():
        if isinstance(column, Category):
            theirs = [own for other in others if isinstance(own := other.column(name), Category)]
            known = {level for own in theirs for level in own.levels}
            kept = np.array([level in known for level in column.levels])
            columns[name] = _only(column, kept, max(own.forgotten for own in theirs))
    return replace(schema, columns=columns)
