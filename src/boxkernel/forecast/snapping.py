"""Snapping: a later date means the period that holds it, for the table model too."""

from dataclasses import dataclass

import numpy as np

from boxkernel.forecast.model import Forecast
from boxkernel.table.columns.date import Date
from boxkernel.table.schema import TypedTable


@dataclass(frozen=True, eq=False)
class Snapping:
    """An encoding step. It moves each time to the one that training would have written."""

    forecast: Forecast

    def transform(self, table: TypedTable) -> TypedTable:
        """Times up to the earliest end of a series stay as they are."""
        schema, step = table.schema, self.forecast.roles.step
        place, column = schema.names.index(schema.time), schema.column(schema.time)
        zones = column.zones if isinstance(column, Date) else ()
        given = table.matrix[:, place]
        local = given + zones[0].offset_at(given) if zones else given
        index = step.index(np.nan_to_num(local))
        moved = np.flatnonzero((index > self.forecast.history.ends.min()) & ~np.isnan(given))
        distinct, places = np.unique(index[moved], return_inverse=True)
        times, matrix = step.times(distinct)[places], table.matrix.copy()
        matrix[moved, place] = zones[0].moments(times) if zones else times
        return table.with_values(matrix)
