"""Which words moved the score of a row that has text: the change when each one is taken out."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from boxkernel.runtime.arrays import Floats
from boxkernel.table.schema import TypedTable
from boxkernel.table.texts import SYMBOLS, Texts, words_of

_MOST_WORDS = 500  # distinct ones, from the start of a text


def word_effects(score: Callable[[TypedTable], Floats], row: TypedTable | None) -> pd.DataFrame:
    """By word, its `column` and its `effect`: the score less that of the text without the word."""
    found = []
    for name, texts in row.texts.items() if row else ():
        assert row is not None
        if np.isnan(place := row.values(name)[0]):
            continue
        words = words_of(texts.strings[int(place)], SYMBOLS)
        distinct = list(dict.fromkeys(words))[:_MOST_WORDS]
        # The whole text is spelt as its variants are, so that they differ by the word alone.
        variants = [" ".join(w for w in words if w != word) for word in [None, *distinct]]
        matrix = row.matrix[np.zeros(len(variants), dtype=int)]
        matrix[:, row.schema.names.index(name)] = np.arange(len(variants))
        others = row.texts | {name: Texts(np.array(variants, dtype=object))}
        whole, *without = score(replace(row, matrix=matrix, texts=others))
        found += [(word, name, whole - less) for word, less in zip(distinct, without, strict=True)]
    frame = pd.DataFrame(found, columns=["word", "column", "effect"]).astype({"effect": float})
    return frame.set_index("word")
