"""`boxkernel predict --reasons`: the leading columns of each row, with their effects."""

import numpy as np
from scipy import sparse

from boxkernel.cli.rows import as_figures, as_text
from boxkernel.explanation.effects import MOST_COLUMNS, check_columns, effects_by_target
from boxkernel.explanation.subject import Subject
from boxkernel.fitting.fitted import Model
from boxkernel.runtime.arrays import spans
from boxkernel.table.schema import TypedTable

_CELLS = 2**22  # whose effects are held at a time


def reason_columns(
    model: Model, X: TypedTable, count: int, *, only_positive: bool
) -> list[tuple[str, list[str]]]:
    """`reason_1`, `effect_1` and so on, for each target. A column with no effect is no reason."""
    subject, found = Subject.of(model, X), dict[str, list[str]]()
    check_columns(subject.names)
    rows, width = subject.matrix, len(subject.names)
    if (most := rows.getnnz(axis=1).max() if sparse.issparse(rows) else width) > MOST_COLUMNS:
        raise ValueError(f"--reasons takes rows of at most {MOST_COLUMNS:,} cells, not {most:,}.")
    names = np.array(list(map(as_text, subject.names)), dtype=object)
    for part in spans(len(X), _CELLS // width if width <= MOST_COLUMNS else 1):
        by_target = effects_by_target(subject, rows[part], seed=0).values()
        for suffix, (values, _) in zip(model.suffixes, by_target, strict=True):
            values = values.clip(0) if only_positive else values
            leading = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :count]
            for place, columns in enumerate(leading.T, 1):
                effects = values[np.arange(len(values)), columns]
                cells = {"reason": names[columns], "effect": np.array(as_figures(effects), object)}
                for kind, own in cells.items():
                    shown = np.where(effects == 0, "", own).tolist()
                    found.setdefault(f"{kind}_{place}{suffix}", []).extend(shown)
    return list(found.items())
