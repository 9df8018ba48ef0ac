"""Precedents: the training rows that bear most on a decision, with their own cells and labels."""

import numpy as np
import pandas as pd

from boxkernel.fitting.fitted import Model
from boxkernel.model.coding import Classes, Contest
from boxkernel.model.scorer import Terms
from boxkernel.table.columns.text import Text

#: The rows that are given for each side of a decision, or in all if no row takes a side.
MOST = 10
#: The columns that may come before the cells.
FACTS = "label", "similarity", "contribution"


def precedents_of(model: Model, terms: Terms, contest: Contest, index: pd.Index) -> pd.DataFrame:
    """`index` names the rows of `terms`. A model that keeps no cells has no precedents."""
    if (kept := model.kept) is None or not len(terms.numbers):
        return pd.DataFrame(index=index[:0])
    places = pd.Index(kept.numbers).get_indexer(terms.numbers)
    facts = pd.DataFrame({"similarity": terms.similarities}, index)
    if kept.targets is not None:
        targets, coding = kept.targets[places], model.coding
        facts.insert(0, "label", coding.labels[targets] if isinstance(coding, Classes) else targets)
    if kept.are_voters:
        facts["contribution"] = terms.contributions
        labels = facts["label"].to_numpy()
        sides = (labels == contest.prediction, labels == contest.rival)
        chosen = np.concatenate([_highest(abs(terms.contributions), side) for side in sides])
    else:
        chosen = _highest(terms.similarities, np.ones(len(facts), dtype=bool))
    cells = pd.DataFrame(kept.cells(places[chosen]), index[chosen], kept.schema.names)
    texts = [name for name, column in kept.schema.columns.items() if isinstance(column, Text)]
    clashes = {name: f"{name} (column)" for name in [*FACTS, index.name]}
    cells = cells.drop(columns=texts).rename(columns=clashes)
    return pd.concat([facts.iloc[chosen], cells], axis=1)


def _highest(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(among)
    return rows[np.argsort(-values[rows], kind="stable")[:MOST]]
