"""How a fitted model of a table shows itself in a notebook: its columns, and what it chose."""

from collections.abc import Callable
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.utils import estimator_html_repr

from boxkernel.runtime.wording import counted, listed
from boxkernel.table.schema import Schema

_MOST_COLUMNS = 30


def notebook_methods(describe: Callable[[Any], str | None]) -> tuple[Any, Any]:
    """`_repr_html_` and `_repr_mimebundle_`, which show the HTML that `describe` gives.

    If it gives None they show scikit-learn's diagram, which lists a fitted model's inner parts.
    """

    def html(model: Any) -> str | None:
        if get_config()["display"] != "diagram":
            return None
        return describe(model) or estimator_html_repr(model)

    def bundle(model: Any, **_: Any) -> dict[str, str]:
        page = html(model)
        return {"text/plain": repr(model)} | ({"text/html": page} if page else {})

    return html, bundle


def overview(machine: Any, schema: Schema) -> str:
    """For a fitted machine that reads the columns of `schema`."""
    parts = [
        f"<p><b>{escape(repr(machine))}</b></p>",
        _paragraph(_about(machine)),
        *_columns(machine, schema),
    ]
    if members := getattr(machine, "members_", None):
        weights = [f"{weight:.0%}" for weight in members.values()]
        parts.append(_table({"member of the blend": list(members), "weight": weights}))
    # A notebook would otherwise set the text between two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _about(machine: Any) -> str:
    classes = list(map(str, getattr(machine, "classes_", ())))
    sentences = [f"It predicts {f'one of {listed(classes)}' if classes else 'a number'}."]
    if targets := list(map(str, getattr(machine, "estimators_", None) or ())):
        sentences = [f"It predicts the numbers {listed(targets)}."]
    if hasattr(machine, "support_"):
        sentences.append(f"It keeps {counted(len(machine.support_), 'training row')}.")
    if hasattr(machine, "margin_"):
        sentences.append(
            f"It chose the width {machine.sigma_:g} and the margin {machine.margin_:g}."
        )
        sentences.append(f"Its certificate is a relative gap of {machine.gap_.max():.1g}.")
    return " ".join(sentences)


def _columns(machine: Any, schema: Schema) -> list[str]:
    """The columns in use, with the most important first, and then those left out."""
    names, shares = schema.names, {}
    if hasattr(machine, "feature_importances_"):
        means = np.atleast_2d(machine.feature_importances_).mean(axis=0)  # over several targets
        shares = dict(zip(schema.given_names, means, strict=True))
        names = sorted(names, key=lambda name: -shares[name])
    shown = names[:_MOST_COLUMNS]
    table = {"column": shown, "read as": list(map(schema.described, shown))}
    if shares:
        table["importance"] = [f"{shares[name]:.0%}" for name in shown]
    parts = [_table(table)]
    if more := len(names) - len(shown):
        parts.append(_paragraph(f"It uses {counted(more, 'more column')}."))
    if left_out := list(schema.left_out.items())[:_MOST_COLUMNS]:
        parts.append(
            _table({"left out": [n for n, _ in left_out], "why": [w for _, w in left_out]})
        )
    return parts


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _table(columns: dict[str, list[str]]) -> str:
    return pd.DataFrame(columns).to_html(index=False, border=0, escape=True)
