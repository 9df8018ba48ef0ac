"""Text as sparse numbers: the TF-IDF of its words, pairs of words, and runs of letters.

Terms are hashed, which bounds the memory and keeps a text's words out of the model file. Runs of
letters let a misspelt or inflected word count as nearly the right one.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from boxkernel.runtime.arrays import Floats, spans
from boxkernel.runtime.cores import checkpoint
from boxkernel.table.schema import TypedTable
from boxkernel.table.texts import SYMBOLS, words_of

#: Words and their pairs are hashed to this many buckets, and runs of letters to as many more.
BUCKETS = 2**22
_STRIP = 4096  # texts at a time


def count_terms(strings: NDArray, symbols: str = SYMBOLS) -> sparse.csr_matrix:
    """Texts by buckets. Each distinct word is cut into runs of letters only once."""
    # Here, so that a model without text can predict without scikit-learn.
    from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer

    checkpoint()
    cells = [words_of(text, symbols) for text in strings]
    if not any(cells):
        return sparse.csr_matrix((len(cells), 2 * BUCKETS), dtype=np.float32)
    hashing = {"n_features": BUCKETS, "alternate_sign": False, "norm": None, "dtype": np.float32}
    words = HashingVectorizer(analyzer=_with_pairs, **hashing).transform(cells)
    vocabulary = CountVectorizer(analyzer=iter, dtype=np.float32)
    counts = vocabulary.fit_transform(cells)
    runs = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), **hashing)
    by_word = runs.transform(vocabulary.get_feature_names_out())
    # A product would allocate for every bucket, so it is taken on those in use.
    used, places = np.unique(by_word.indices, return_inverse=True)
    letters = counts @ sparse.csr_matrix((by_word.data, places, by_word.indptr))
    letters = sparse.csr_matrix((letters.data, used[letters.indices], letters.indptr), words.shape)
    return sparse.hstack([words, letters], format="csr").sorted_indices()


def _with_pairs(words: list[str]) -> list[str]:
    return [*words, *map(" ".join, pairwise(words))]


@dataclass(frozen=True, eq=False)
class Terms:
    """The buckets that a model reads, in rising order, with their inverse document frequencies."""

    buckets: NDArray[np.int32]
    idf: NDArray[np.float32]

    @classmethod
    def commonest(cls, counts: sparse.csr_matrix, most: int) -> "Terms":
        """At most that many terms. Among many texts, a term that only one of them has is noise."""
        least = 1 if counts.shape[0] < 1000 else 2
        buckets, texts = np.unique(counts.indices, return_counts=True)
        kept = np.sort(np.argsort(-texts, kind="stable")[: min(most, np.sum(texts >= least))])
        idf = 1 + np.log((1 + counts.shape[0]) / (1 + texts[kept]))
        return cls(buckets[kept].astype(np.int32), idf.astype(np.float32))

    @property
    def words(self) -> int:
        """How many of the terms are words or pairs. The rest are runs of letters."""
        return int(np.searchsorted(self.buckets, BUCKETS))

    def weigh(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        """Texts by terms. A text's words have unit length, and so have its runs of letters."""
        places = self._index.get_indexer(counts.indices).astype(np.int32)
        kept = places >= 0
        places, starts = places[kept], np.r_[0, np.cumsum(kept)][counts.indptr]
        values = (1 + np.log(counts.data[kept])) * self.idf[places]
        parts = 2 * np.arange(counts.shape[0]).repeat(np.diff(starts)) + (places >= self.words)
        values /= np.sqrt(np.bincount(parts, values**2))[parts].astype(np.float32)
        return sparse.csr_matrix((values, places, starts), (counts.shape[0], len(self.buckets)))

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.buckets)

    def __getstate__(self) -> dict[str, NDArray]:
        return {"buckets": self.buckets, "idf": self.idf}


@dataclass(frozen=True, eq=False)
class TextMap:
    """A linear map from the TF-IDF of a column's text to a few numbers. No text gives 0."""

    column: str
    terms: Terms
    coef: NDArray[np.float32]
    #: The symbols that counted as words in training.
    symbols: str = SYMBOLS

    def apply(self, table: TypedTable) -> Floats:
        texts, values = table.texts[self.column], table.values(self.column)
        if len(texts.strings) > _STRIP:
            strings, rows = texts.used(values)
            return self._of_strings(strings)[rows]
        # Shuffling and explaining ask about the same few texts again and again.
        if self not in texts.known:
            texts.known[self] = self._of_strings(texts.strings)
        return texts.known[self][np.nan_to_num(values, nan=-1).astype(np.intp)]

    def _of_strings(self, strings: NDArray) -> Floats:
        """With one more row, of zeros."""
        found = np.zeros((len(strings) + 1, self.coef.shape[1]))
        for strip in spans(len(strings), _STRIP):
            found[strip] = self.terms.weigh(count_terms(strings[strip], self.symbols)) @ self.coef
        return found


def leading_directions(column: str, counts: sparse.csr_matrix, count: int) -> TextMap:
    """Latent semantic analysis: the directions in which texts with these counts differ most."""
    from sklearn.utils.extmath import randomized_svd

    counts = counts[:: 1 + counts.shape[0] // _STRIP]
    terms = Terms.commonest(counts, 2**14)
    weighed = terms.weigh(counts)
    if not (count := min(count, *weighed.shape)):
        return TextMap(column, terms, np.zeros((len(terms.buckets), 0), np.float32))
    _, sizes, directions = randomized_svd(weighed, count, n_iter=3, random_state=0)
    return TextMap(column, terms, directions[sizes > 1e-3 * sizes[0]].T.copy())
