"""The report's sentences, for a reader who knows the business and not this program."""

import re
from typing import Any

from boxkernel.cli.options import TITLES
from boxkernel.cli.scores import amount, caught, figure
from boxkernel.runtime.messages import Setting, spelt
from boxkernel.runtime.wording import counted
from boxkernel.workflow.comparison import Comparison
from boxkernel.workflow.figures import Evaluation
from boxkernel.workflow.measures import ACCURACY, RMSE, usual_measure
from boxkernel.workflow.plan import ValidationPlan

#: By scikit-learn's name, each score's plain name and its meaning.
SCORES = {
    "accuracy": ("accuracy", "The share of rows that get the right answer."),
    "balanced_accuracy": (
        "balanced accuracy",
        "The share of right answers within each class, averaged so that the classes count alike.",
    ),
    "roc_auc": (
        "AUC",
        "The area under the ROC curve: how often a row of the class sought is ranked above another "
        "row. 0.5 is chance and 1 is perfect.",
    ),
    "average_precision": (
        "average precision",
        "The share of alarms that are right, averaged over all thresholds. Chance gives the share "
        "of the class sought, and 1 is perfect.",
    ),
    "precision": ("precision", "Of the rows that are given a class, the share that belong to it."),
    "recall": ("recall", "Of the rows that belong to a class, the share that are given it."),
    "f1": ("F1 score", "Precision and recall in one figure (their harmonic mean), from 0 to 1."),
    "neg_log_loss": ("log loss", "The surprise at the true answers, given the probabilities."),
    "neg_brier_score": ("Brier score", "The mean squared error of the probabilities."),
    "neg_root_mean_squared_error": (
        "RMSE",
        "The root mean squared error, in the target's unit. Large misses weigh most.",
    ),
    "neg_mean_absolute_error": ("MAE", "The mean absolute error: the average size of a miss."),
    "neg_mean_poisson_deviance": (
        "Poisson deviance",
        "How far the counts lie from the expected ones, allowing for their size. Less is better.",
    ),
    "r2": (
        "variation explained",
        "1 is perfect, and 0 is no better than the mean. Also called R².",
    ),
}
_SETTINGS = {
    "sigma": "kernel width",
    "C": "cost of errors",
    "nu": "bound on the share of errors",
    "alpha": "penalty",
    "coef0": "kernel constant",
    "delta": "limit for outliers",
    "tol": "precision of the fit",
    "max_iter": "limit on steps",
    "max_time": "limit on seconds",
    "rank": "landmarks",
    "metric": "distance",
    "scale": "scaling",
    "drop": "columns left out",
    "keep": "columns kept",
    "categorical": "columns read as categories",
}
_BASELINES = {"linear": "A plain linear model is", "boosting": "Boosted trees are"}
_MARK = "\N{OBJECT REPLACEMENT CHARACTER}"


def named(text: str) -> str:
    return f"“{text}”"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _score(scoring: str) -> tuple[str, str]:
    stem, _, mean = scoring.rpartition("_")
    if stem in SCORES and mean in ("macro", "micro", "weighted", "ovr", "ovo"):
        return f"{SCORES[stem][0]} over all classes", SCORES[stem][1]
    name = scoring.removeprefix("neg_").replace("_", " ")
    return SCORES.get(scoring, (name, "A score of the scikit-learn library, chosen for this test."))


def plain_name(scoring: str) -> str:
    return _score(scoring)[0]


def model_title(name: str) -> str:
    return capital(TITLES[name]) + (" (baseline)" if name in _BASELINES else "")


def guess(result: Evaluation) -> str:
    data = result.plan.train
    if not data.target.classify:
        return "one rate for all rows" if data.schema.exposure else "always answering the average"
    answers = {int(fold.predicted[0]) for fold in result.guesses}
    return "always answering " + (
        named(data.labels[answers.pop()]) if len(answers) == 1 else "the commonest class"
    )


def _performance(result: Evaluation) -> str:
    """The end of a sentence: how the model does on new rows, beside a constant guess."""
    scoring = result.measure.name
    value, constant = (figure(scoring, each.value) for each in (result.score, result.constant))
    if result.measure not in (ACCURACY, RMSE):
        does = f"reaches {value} in {plain_name(scoring)} on rows that it has not seen"
    elif result.plan.train.target.classify:
        does = f"is right for {value} of rows that it has not seen"
    else:
        does = f"is off by {value} (RMSE) on rows that it has not seen"
    return f"{does}, against {constant} for {guess(result)}"


def _catches(result: Evaluation, subject: str = "it") -> list[str]:
    plan = result.plan
    if plan.rare is None and result.threshold is None and plan.event_label is None:
        return []
    if (place := plan.sought) is None:
        return []
    matrix = result.figures["confusion_matrix"] / plan.repeats
    false = round(matrix[:, place].sum() - matrix[place, place])
    setting = (
        "As it stands" if result.threshold is None else f"At the threshold {result.threshold:g}"
    )
    return [
        f"{setting}, {subject} catches {caught(result)} rows of {named(plan.test.labels[place])}, "
        f"with {counted(false, 'false alarm')}."
    ]


def _ranks_still(result: Evaluation) -> list[str]:
    """A sentence for a model that ranks the rows well but seldom predicts the rare class."""
    area = result.figures.get("auc") or 0
    plan = result.plan
    if result.measure is not usual_measure(plan) or plan.rare is None or not area >= 0.65:
        return []
    return [
        f"It does sort the rows by risk (AUC {area:.2f}), so another threshold may make it useful."
    ]


def reliance(result: Evaluation) -> list[str]:
    """A sentence on the most important columns, if the model beats a constant guess."""
    losses, names = result.importance, result.plan.train.schema.names
    if losses is None or len(names) < 2 or losses.max() <= 0 or not result.beats_constant:
        return []
    *first, last = (
        named(names[j]) for j in (-losses).argsort()[:3] if losses[j] > losses.max() / 5
    )
    columns = f"{', '.join(first)} and {last}" if first else last
    return [f"The model relies most on {columns}."]


def with_unseen(verdict: list[str], unseen: Evaluation | None) -> list[str]:
    """The verdict, whose first part also gives the score for new individuals if there is one."""
    if unseen is None:
        return verdict
    name, scoring = named(unseen.plan.unseen), unseen.measure.name
    score = figure(scoring, unseen.score.value)
    new = f"That is for a {name} that it knows. For a new one, its {plain_name(scoring)} is {score}"
    end = "." if unseen.beats_constant else ", which is not clearly better than a constant guess."
    return [f"{verdict[0]} {new}{end}", *verdict[1:]]


def intervals(result: Evaluation) -> list[str]:
    if (found := result.figures.get("intervals")) is None:
        return []
    return [
        f"With each prediction it gives an interval, meant to hold {found['level']:.0%} of true "
        f"values. These held {found['coverage']:.1%}, while {found['below']:.1%} of the values lay "
        f"below and {found['above']:.1%} above."
    ]


def more_cards(result: Evaluation, unseen: Evaluation | None) -> list[tuple[str, str, str]]:
    """Figures for new individuals and for intervals, each with its name and one to compare."""
    cards = []
    if unseen is not None:
        scoring = unseen.measure.name
        score, constant = (figure(scoring, each.value) for each in (unseen.score, unseen.constant))
        name = f"{plain_name(scoring)} for a new {named(unseen.plan.unseen)}"
        cards.append((score, name, f"constant guess: {constant}"))
    if (found := result.figures.get("intervals")) is not None:
        name = f"held by the {found['level']:.0%} intervals"
        cards.append((f"{found['coverage']:.1%}", name, f"median width: {amount(found['width'])}"))
    return cards


def _by(result: Evaluation) -> str:
    return f"By {plain_name(result.measure.name)}"


def evaluation_verdict(name: str, result: Evaluation) -> list[str]:
    if result.beats_constant and result.threshold is not None:
        return [*_catches(result, f"the {TITLES[name]}"), f"It {_performance(result)}."]
    if result.beats_constant:
        return [f"The {TITLES[name]} {_performance(result)}.", *_catches(result)]
    first = f"{_by(result)}, the {TITLES[name]} is not clearly better than a constant guess."
    return [first, f"It {_performance(result)}.", *_catches(result), *_ranks_still(result)]


def comparison_verdict(comparison: Comparison) -> list[str]:
    verdict = comparison.verdict
    leader = comparison.machines[comparison.leader]
    title = TITLES[comparison.leader]
    if verdict.is_clear:
        lines = [f"The best kernel model is the {title}: it {_performance(leader)}."]
        lines += _catches(leader)
        if verdict.tied:
            lines.append(f"{counted(len(verdict.tied), 'other kernel model')} may be just as good.")
    else:
        first = f"{_by(leader)}, no kernel model is clearly better than a constant guess."
        leading = f"The highest score is the {title}'s. It {_performance(leader)}."
        lines = [first, leading, *_catches(leader), *_ranks_still(leader)]
    for name, baseline in comparison.baselines.items():
        score = figure(leader.measure.name, baseline.score.value)
        lines.append(f"{_BASELINES[name]} {standing(comparison, name)} ({score}).")
    return lines


def standing(comparison: Comparison, name: str) -> str:
    """How a model compares with the leader."""
    found = comparison.verdict.standings[name]
    return f"clearly {found}" if found in ("better", "worse") else "about as good"


def key_figures(result: Evaluation, constant: Evaluation) -> dict[str, tuple[float, float]]:
    """By score, the model's figure and a constant guess's."""
    keys = {"neg_root_mean_squared_error": "rmse", "neg_mean_absolute_error": "mae", "r2": "r2"}
    if result.plan.train.target.classify:
        keys = {"accuracy": "accuracy", "balanced_accuracy": "balanced_accuracy"}
        keys |= {"roc_auc": "macro_auc" if result.plan.event is None else "auc"}
        keys |= {"average_precision": "average_precision"}
    found = {result.measure.name: (result.score.value, result.constant.value)}
    for scoring, key in keys.items():
        sign = -1 if scoring.startswith("neg_") else 1
        if result.figures[key] is not None:
            found.setdefault(scoring, (sign * result.figures[key], sign * constant.figures[key]))
    return found


def terms(scorings: list[str], *, classify: bool) -> dict[str, str]:
    answer = "the commonest class" if classify else "the average"
    found = {"Constant guess": f"Always answering {answer}. A model must beat this to be of use."}
    for scoring in [*scorings, "precision", "recall"] if classify else scorings:
        name, meaning = _score(scoring)
        found[capital(name)] = meaning
    return found


def method(plan: ValidationPlan, *, tuned: bool) -> list[str]:
    data = plan.train
    size = f"{counted(len(data.y), 'row')} and {counted(len(data.schema.names), 'column')}"
    lines = [f"The model learns {named(data.target.name)} from {size} of {data.source}."]
    group, time, weight = (plan.figures[role] for role in ("group", "time", "weight"))
    if plan.has_test_file:
        lines.append(f"It was tested on the {len(plan.test.y):,} rows of {plan.test.source}.")
    elif plan.horizon is not None:
        lines.append(
            f"It was tested on {counted(plan.n_folds, 'period')} of "
            f"{counted(plan.horizon, 'step')}, each time after learning from earlier rows only."
        )
    elif time:
        lines.append(
            f"It was tested on {plan.n_folds} periods of {named(time)} in turn, each time after "
            "learning from earlier rows only."
        )
    else:
        lines.append(
            f"The rows were split into {plan.n_folds} parts, and each part was predicted by a "
            f"model that had learnt from the others (cross-validation)."
        )
        if plan.repeats > 1:
            lines[-1] += f" This was done {plan.repeats} times, with other parts."
    if group and not plan.has_test_file:
        lines.append(f"Rows of the same {named(group)} were never both learnt from and tested.")
    if data.weights is not None:
        lines.append(
            f"Each row counts as much as its {named(weight) if weight else 'weight'} says."
        )
    if tuned:
        lines.append("The model's settings were tuned without the rows that test it.")
    return lines


def settings(given: dict[str, Any]) -> list[str]:
    told = ("scoring", "weight", "threshold", "event", "probability")  # elsewhere on the page
    chosen = [_setting(Setting(name, value)) for name, value in given.items() if name not in told]
    return [f"Chosen for this test: {'; '.join(chosen)}."] if chosen else []


def _setting(setting: Setting) -> str:
    name, value = setting.name.removeprefix("machine__"), setting.value
    name = _SETTINGS.get(name, name.replace("_", " "))
    if isinstance(value, dict):
        value = ", ".join(f"{named(label)} {weight:g}" for label, weight in value.items())
    if value is ... or isinstance(value, bool):
        return f"no {name}" if value is False else name
    return f"{name} {amount(value) if isinstance(value, float) else value}"


def without_advice(message: str) -> str:
    """A note without its advice about options, which the reader of a report cannot act on."""
    marked = spelt(message, lambda setting: f"{_MARK}{_setting(setting)}")
    marked = re.sub(rf" \([^()]*{_MARK}[^()]*\)", "", " ".join(marked.splitlines()))
    first, *rest = re.split(r"(?<=\.) (?=[A-Z" + _MARK + "])", marked)
    return " ".join([first.replace(_MARK, ""), *(part for part in rest if _MARK not in part)])
