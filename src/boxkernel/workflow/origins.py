"""Rolling origins: the folds that test a forecaster at its horizon."""

import numpy as np

from boxkernel.runtime.messages import Message, Setting
from boxkernel.runtime.wording import counted
from boxkernel.workflow.dataset import Dataset
from boxkernel.workflow.plan import ValidationPlan
from boxkernel.workflow.series import series_of

DEFAULT_ORIGINS = 3
_SHORTEST_PAST = 4  # steps


def rolling_origins(data: Dataset, horizon: int | None, count: int | None) -> ValidationPlan:
    """Each fold tests `horizon` steps, and learns from the rows before them. The last is latest.

    All series share the origins, so that none can tell another what is to come. Without a `count`,
    earlier origins are used only if more than a season lies before them.
    """
    series = series_of(data)
    assert series is not None
    periods = series.cells[1]
    span = int(np.ptp(periods)) + 1
    horizon = horizon or max(min(max(2 * series.season, 12), span // 4), 1)
    _check_enough(span, horizon, count or 1)
    with_a_season = (span - max(series.season + 1, _SHORTEST_PAST)) // horizon
    count = count or min(max(with_a_season, 1), DEFAULT_ORIGINS)
    folds = []
    for origin in periods.max() - horizon * np.arange(count, 0, -1):
        is_tested = (origin < periods) & (periods <= origin + horizon)
        if is_tested.any():
            folds.append((np.flatnonzero(periods <= origin), np.flatnonzero(is_tested)))
    return ValidationPlan(data, data, folds, horizon=horizon)


def _check_enough(span: int, horizon: int, count: int) -> None:
    most = (span - _SHORTEST_PAST) // horizon
    if count <= most:
        return
    problem = (
        f"The series span {counted(span, 'step')}, too few to learn from {_SHORTEST_PAST} and then "
        f"test {counted(count, 'period')} of {horizon}."
    )
    if most > 0:
        raise ValueError(Message(problem, " Give ", Setting("cv", most), "."))
    if span > _SHORTEST_PAST:
        longest = Setting("horizon", span - _SHORTEST_PAST)
        raise ValueError(Message(problem, " The longest that fits is ", longest, "."))
    raise ValueError(problem)
