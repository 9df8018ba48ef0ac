"""How a fitted model of a table shows itself in a notebook: its columns, and what it chose."""

from html import escape
from typing import Any

import pandas as pd
from sklearn import get_config
from sklearn.utils import estimator_html_repr

from boxkernel.runtime.wording import counted, listed
from boxkernel.table.schema import Schema

_MOST_COLUMNS = 30


class Displayed:
    """Shows an overview, where scikit-learn's diagram would list the model's inner parts."""

    def _overview(self) -> str | None:
        """HTML, or None for scikit-learn's diagram."""
        raise NotImplementedError

    def _repr_html_(self) -> str | None:
        if get_config()["display"] != "diagram":
            return None
        return self._overview() or estimator_html_repr(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        html = self._repr_html_()
        return {"text/plain": repr(self)} | ({"text/html": html} if html else {})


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
        shares = dict(zip(schema.given_names, machine.feature_importances_, strict=True))
        names = sorted(names, key=lambda name: -shares[name])
    shown = names[:_MOST_COLUMNS]
    table = {"column": shown, "read as": [str(schema.column(name)) for name in shown]}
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
