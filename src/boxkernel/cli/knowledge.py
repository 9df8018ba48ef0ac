"""From the options that say what is known of a target, to the automatic model's parameters."""

from argparse import Namespace
from typing import Any

from boxkernel.cli.options import KNOWLEDGE
from boxkernel.estimators.tables import resolved
from boxkernel.fitting.fitted import Model
from boxkernel.model.coding import Classes
from boxkernel.runtime.messages import Setting
from boxkernel.runtime.wording import listed, quoted
from boxkernel.table.schema import Schema
from boxkernel.workflow.dataset import Dataset
from boxkernel.workflow.scorers import event_of


def given_knowledge(args: Namespace) -> list[str]:
    return [name for name in KNOWLEDGE if getattr(args, name, None) is not None]


def knowledge(args: Namespace, data: Dataset) -> dict[str, Any]:
    """The parameters. A direction is about the event here, and about the second class there."""
    found = {"exposure": data.schema.exposure or None, "bounds": bounds_of(args, data)}
    if signs := directions(args, data.schema):
        turn = -1 if event_of(data, args.event) == 0 else 1
        found["monotonic_cst"] = {name: turn * sign for name, sign in signs.items()}
    return {name: value for name, value in found.items() if value is not None}


def directions(args: Namespace, schema: Schema) -> dict[str, int]:
    up, down = (_named(schema, getattr(args, name), name) for name in ("increasing", "decreasing"))
    if clash := [name for name in up if name in down]:
        raise ValueError(f"--increasing and --decreasing both name {listed(clash)}.")
    return dict.fromkeys(up, 1) | dict.fromkeys(down, -1)


def _named(schema: Schema, lists: list[str] | None, option: str) -> list[str]:
    parts = (
        p for text in lists or () for p in ([text] if text in schema.names else text.split(","))
    )
    return resolved(schema, [part.strip() for part in parts], Setting(option))


def bounds_of(args: Namespace, data: Dataset) -> Any:
    """Bounds with no name are for each target that has none of its own."""
    given, targets = dict(args.bounds or ()), data.schema.targets
    if unknown := [name for name in given if name and name not in targets]:
        raise ValueError(f"--bounds names {listed(unknown)}, but the target is {listed(targets)}.")
    each = {name: given.get(name, given.get("")) for name in targets}
    return each[data.target.name] if data.y.ndim == 1 else each if given else None


def model_directions(model: Model) -> dict[str, int]:
    """The direction of each monotone column. Of two classes, it is about the event."""
    schema, coding = model.encoder.schema, model.coding
    turn = int(coding.event_sign) if isinstance(coding, Classes) else 1
    return {name: turn * sign for name, sign in (schema.monotone if schema else {}).items()}


def promises(signs: dict[str, int], event: str | None) -> list[str]:
    """A sentence for each direction that some column has."""
    answer = "The prediction" if event is None else f"The probability of {quoted(event)}"
    return [
        f"{answer} never {way} as {' or '.join(map(quoted, names))} rises."
        for sign, way in ((1, "falls"), (-1, "rises"))
        if (names := [name for name in signs if signs[name] == sign])
    ]
