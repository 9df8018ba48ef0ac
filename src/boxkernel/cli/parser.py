"""The commands and their options."""

import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from argparse import RawDescriptionHelpFormatter as Formatter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from boxkernel import __version__
from boxkernel.cli.options import (
    AUTOMATIC_MACHINE,
    KNOWLEDGE,
    LIMITS,
    MACHINES,
    PARAMETERS,
    bounds,
    flag,
    number,
    whole_number,
)

EXAMPLES = {
    "fit": [
        "fit penguins.csv --target species -o penguins.model",
        "fit houses.csv --target price --time sold -o prices.model",
        "fit loans.csv --target default --decreasing income -o loans.model",
        "fit sample:wdbc --model svm --tune --probability -o wdbc.model",
    ],
    "predict": [
        "predict penguins.model new.csv --id tag > predictions.csv",
        "predict wdbc.model sample:wdbc --proba --threshold 0.2",
        "predict prices.model listings.csv --interval 0.9",
        "predict loans.model applicants.csv --proba --reasons 3",
    ],
    "forecast": [
        "forecast shops.csv --target sales --time month --series shop --horizon 12",
        "forecast shops.model --future offers.csv --plot forecast.png -o forecast.csv",
    ],
    "evaluate": [
        "evaluate sample:iris",
        "evaluate visits.csv --target relapse --group patient --threshold 0.2",
        "evaluate shops.csv --target sales --time month --series shop --horizon 12",
        "evaluate train.xlsx --target outcome --test test.xlsx --report scores.html",
    ],
    "compare": [
        "compare sample:wine --report comparison.html",
        "compare loans.csv --target default --time issued --scoring average_precision",
        "compare data.csv --target price --task regress --models ridge,rvm",
    ],
    "explain": [
        "explain loans.model held_out.csv",
        "explain loans.model applicants.csv --rows 3,17",
    ],
    "export": ["export penguins.model -o penguins.onnx"],
    "inspect": ["inspect penguins.model", "inspect penguins.model --json"],
    "reproduce": ["reproduce -o paper", "reproduce --data uci --nested -o paper"],
}
_DATA = (
    "a file of CSV, Excel, Parquet, ARFF or LIBSVM text, which may be compressed. Give - for "
    "standard input. To try things out, give sample:wdbc, sample:iris, sample:digits, sample:wine "
    "or sample:diabetes"
)
_THRESHOLD = "predict the event when its probability is at least P (two classes only)"
_EVENT = "the class that you want to catch, if there are two (default: {})"
_TARGET = "what to predict (default: label, target, class or y)"
_SEED = "the seed of all random choices (default: 0)"
_COMMON = ("class_weight", *LIMITS)
_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See '{self.prog} --help'.")


def parse(argv: Sequence[str]) -> Namespace:
    # --memory_limit is as good as --memory-limit.
    words = [re.sub(r"^--\w+", lambda match: match[0].replace("_", "-"), word) for word in argv]
    # In --bounds -5,5 the value would pass for an option.
    while "--bounds" in words[:-1]:
        at = words.index("--bounds")
        words[at : at + 2] = [f"--bounds={words[at + 1]}"]
    return build_parser().parse_args(words or ["--help"])


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="boxkernel",
        description="Kernel machines: from a file of examples to a model and its predictions.",
        epilog=_examples([examples[0] for examples in EXAMPLES.values()]),
        formatter_class=Formatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"boxkernel {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, add, usage, summary in (
        ("fit", _fit, "DATA --target COLUMN -o MODEL ", "train a model and save it"),
        ("predict", _predict, "MODEL DATA ", "write a model's prediction for each row, as CSV"),
        ("forecast", _forecast, "DATA ", "write the next steps of one series or many, as CSV"),
        ("evaluate", _evaluate, "DATA ", "score a machine by cross-validation or on a test file"),
        ("compare", _compare, "DATA ", "score every machine and two baselines on the same folds"),
        ("explain", _explain, "MODEL DATA ", "show which columns matter, and why for chosen rows"),
        ("export", _export, "MODEL -o FILE.onnx ", "write a model as ONNX, to run without Python"),
        ("inspect", _inspect, "MODEL ", "show what a model file holds and expects"),
        ("reproduce", _reproduce, "", "reproduce the table and figures of Basak's paper"),
    ):
        command = commands.add_parser(
            name,
            help=summary,
            description=summary[0].upper() + summary[1:] + ".",
            usage=f"boxkernel {name} {usage}[options]",
            prog=f"boxkernel {name}",
            epilog=_examples(EXAMPLES[name]),
            formatter_class=Formatter,
            allow_abbrev=False,
        )
        add(command)
        _switch(command, "--quiet", "print no notes or progress, only warnings", short="-q")
        _switch(
            command, "--verbose", "show progress even if the output is not a terminal", short="-v"
        )
    return parser


def _examples(lines: list[str]) -> str:
    return "examples:\n" + "\n".join(f"  boxkernel {line}" for line in lines)


def _switch(group: Any, name: str, help: str, *, short: str | None = None) -> None:
    group.add_argument(*filter(None, (short, name)), action="store_true", help=help)


def _fit(command: ArgumentParser) -> None:
    command.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    _switch(command, "--json", "print the figures as JSON")
    _training(command, several=False)


def _predict(command: ArgumentParser) -> None:
    add = command.add_argument
    add("model_file", metavar="MODEL", help="a file written by fit or by save")
    add("data", metavar="DATA", help=_DATA)
    add("--id", action="append", default=[], metavar="A,B", help="copy these columns to the output")
    _switch(command, "--proba", "add the probability of each class")
    add("--threshold", type=_probability, metavar="P", help=_THRESHOLD)
    add("--event", metavar="LABEL", help=_EVENT.format("as in training"))
    help = "add the columns lower and upper, which hold this share of true values, such as 0.9"
    add("--interval", type=_coverage, metavar="P", help=help)
    help = "add a column for each of these quantiles, such as 0.1,0.5,0.9"
    add("--quantiles", type=_quantiles, default=[], metavar="P,P", help=help)
    help = "add the N columns that moved each answer most, with their effects"
    add("--reasons", type=_from_one, metavar="N", help=help)
    _switch(command, "--positive", "give only reasons that speak for the event, or raise a number")
    add("-o", "--output", metavar="FILE", help="write here and not to standard output")
    _reading(command)


def _forecast(command: ArgumentParser) -> None:
    add = command.add_argument
    help = "a table with a row for each series and time, or a model from fit --horizon or from save"
    add("data", metavar="DATA", help=help)
    help = "the columns that are known ahead (default: DATA's later rows with an empty target)"
    add("--future", metavar="FILE", help=help)
    help = "add a column for each of these quantiles (default: 0.1,0.9)"
    add("--quantiles", type=_quantiles, default=[0.1, 0.9], metavar="P,P", help=help)
    add("--plot", metavar="FILE", help="also draw the first 12 series, as .png, .svg or .pdf")
    add("-o", "--output", metavar="FILE", help="write here and not to standard output")
    add = command.add_argument_group("columns").add_argument
    add("--target", metavar="COLUMN", help=_TARGET)
    add("--time", metavar="COLUMN", help="the dates, or whole numbers such as years")
    _series(add)
    _column_lists(add)
    _bounds(add)
    add = command.add_argument_group("machine").add_argument
    add("--random-state", "--seed", type=whole_number, default=0, metavar="N", help=_SEED)
    for name in LIMITS:
        add(flag(name), **PARAMETERS[name])
    _reading(command)


def _evaluate(command: ArgumentParser) -> None:
    _scoring(command)
    _training(command, several=False)


def _compare(command: ArgumentParser) -> None:
    _scoring(command)
    _training(command, several=True)


def _explain(command: ArgumentParser) -> None:
    add = command.add_argument
    add("model_file", metavar="MODEL", help="a file written by fit or by save")
    add("data", metavar="DATA", help=_DATA)
    help = "give the reasons for these rows of DATA, counted from 1 below any header"
    add("--rows", type=_rows, default=[], metavar="N,N", help=help)
    add("--target", metavar="COLUMN", help="the true answers (default: as in training)")
    add("--scoring", metavar="NAME", help="the score to rank the columns by, such as roc_auc")
    add("--event", metavar="LABEL", help=_EVENT.format("as in training"))
    help = "the rows that effects are measured from (default: some training rows)"
    add("--background", metavar="FILE", help=help)
    add("--top", type=_from_one, default=10, metavar="N", help="lines to show (default: 10)")
    add("--random-state", "--seed", type=whole_number, default=0, metavar="N", help=_SEED)
    _switch(command, "--json", "print the figures as JSON")
    _reading(command)


def _export(command: ArgumentParser) -> None:
    command.add_argument("model_file", metavar="MODEL", help="a file written by fit or by save")
    command.add_argument("-o", "--output", required=True, metavar="FILE", help="the file to write")
    _switch(command, "--json", "list the inputs and outputs as JSON")


def _inspect(command: ArgumentParser) -> None:
    command.add_argument("model_file", metavar="MODEL", help="a file written by fit or by save")
    _switch(command, "--json", "print everything as JSON")


def _reproduce(command: ArgumentParser) -> None:
    add = command.add_argument
    help = "the folder to write to (default: %(default)s)"
    add("-o", "--output", default="reproduction", metavar="FOLDER", help=help)
    add("--data", metavar="DIR", help="a folder of UCI's files (default: iris and wdbc only)")
    _switch(command, "--nested", "also tune each machine inside each training fold")
    help = "how often to repeat the 10-fold cross-validation (default: 10)"
    add("--repeats", type=_from_one, default=10, metavar="N", help=help)


def _scoring(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--test", metavar="FILE", help="train on DATA and score on this file")
    help = "the number of folds (default: 5), or of a forecaster's origins (default: up to 3)"
    add("--cv", "--folds", type=_from_one, metavar="N", help=help)
    add("--repeats", type=_from_one, metavar="N", help="shuffle and cross-validate N times")
    add("--report", metavar="FILE.html", help="also write the verdict and its charts as a page")
    _switch(command, "--json", "print the figures as JSON")


def _training(command: ArgumentParser, *, several: bool) -> None:
    command.add_argument("data", metavar="DATA", help=_DATA)
    add = command.add_argument_group("columns").add_argument
    help = _TARGET if several else f"{_TARGET}. Several columns of numbers may be given, as A,B"
    add("--target", metavar="COLUMN", help=help)
    help = "whether the target holds classes or amounts (default: judged from its cells)"
    add("--task", choices=["classify", "regress"], help=help)
    _column_lists(add)
    for name, help in (
        ("--group", "rows that share this value, such as a patient's, stay in one fold"),
        ("--time", "forecast: the rows to predict come later in this column"),
        ("--weight", "how much each row counts, in training and in the scores"),
    ):
        add(name, metavar="COLUMN", help=help)
    if not several:
        _series(add)

    if several:
        command.set_defaults(**dict.fromkeys(KNOWLEDGE))
    else:
        _knowledge(command)

    _machine(command.add_argument_group("machines" if several else "machine"), several=several)
    _reading(command)
    _classical(command, several=several)


def _machine(group: Any, *, several: bool) -> None:
    add, automatic = group.add_argument, AUTOMATIC_MACHINE.values()
    if several:
        help = f"any of {', '.join(MACHINES)} (default: all)"
        add("--models", type=_machines, metavar="A,B", help=help)
    else:
        help = (
            "auto-box, the default for classes, or auto, the default for numbers and the most "
            "accurate for classes. The classical machines are "
        ) + ", ".join(name for name in MACHINES if name not in automatic)
        add("--model", choices=MACHINES, metavar="NAME", help=help)
    add("--scoring", metavar="NAME", help="the score to tune, rank and judge by, such as roc_auc")
    add("--threshold", type=_probability, metavar="P", help=_THRESHOLD)
    add("--event", metavar="LABEL", help=_EVENT.format("the rare one, or else the second"))
    add("--random-state", "--seed", type=whole_number, default=0, metavar="N", help=_SEED)
    for name in _COMMON:
        add(flag(name), default=None, **PARAMETERS[name])


def _classical(command: ArgumentParser, *, several: bool) -> None:
    about = "Without --model, most of these choose box for classes or ridge for numbers."
    group = command.add_argument_group(
        "classical machines (the automatic ones need none of these)", None if several else about
    )
    add = group.add_argument
    if several:
        add("--tune", action=BooleanOptionalAction, default=True, help="tune each machine first")
    else:
        _switch(group, "--tune", "choose by cross-validation the settings that you do not give")
    add("--n-jobs", type=int, metavar="N", help="how many fits run at once in tuning")
    help = "how numbers are scaled (default: standard, unless most are zeros)"
    add("--scale", choices=["standard", "range", "none"], help=help)
    for name, settings in PARAMETERS.items():
        if name not in _COMMON:
            add(*(["-C"] if name == "C" else []), flag(name), default=None, **settings)


def _knowledge(command: ArgumentParser) -> None:
    add = command.add_argument_group("what you know (these choose --model auto)").add_argument
    for name, way in (("--increasing", "falls"), ("--decreasing", "rises")):
        help = f"the number, or the event's probability, never {way} as these columns rise"
        add(name, action="append", metavar="A,B", help=help)
    help = "the target is a count or a cost in proportion to this column, such as years insured"
    add("--exposure", metavar="COLUMN", help=help)
    _bounds(add)


def _bounds(add: Callable[..., Any]) -> None:
    help = (
        "no answer passes these, such as 0,100 or none,none (default: from 0 up, unless a target "
        "is negative). For one of several targets, write NAME=LOW,HIGH"
    )
    add("--bounds", type=bounds, action="append", metavar="LOW,HIGH", help=help)


def _column_lists(add: Callable[..., Any]) -> None:
    for name, help in (
        ("--drop", "leave out these columns"),
        ("--keep", "use these columns although they look like identifiers or constants"),
        ("--categorical", "read these columns as categories although they hold numbers"),
        ("--text", "read these columns as free text (most text is found without this)"),
    ):
        add(name, action="append", default=[], metavar="A,B", help=help)


def _series(add: Callable[..., Any]) -> None:
    help = "forecast regular series, which these columns tell apart, such as shop,product"
    add("--series", action="append", default=[], metavar="A,B", help=help)
    add("--horizon", type=_from_one, metavar="N", help="forecast regular series N steps ahead")


def _reading(command: ArgumentParser) -> None:
    add = command.add_argument_group("reading (only needed if the file is misread)").add_argument
    add("--separator", type=_separator, metavar="X", help="comma, semicolon, tab, space or a sign")
    add("--decimal", type=_decimal, metavar="X", help="point or comma, for numbers such as 1,234")
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--skip", type=whole_number, metavar="N", help="the number of lines above the table")
    add("--missing", action="append", default=[], metavar="WORD", help="a word for a missing cell")
    add("--encoding", metavar="NAME", help="the text's encoding, such as cp1251 or shift_jis")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


_from_one = partial(whole_number, least=1)


def _rows(text: str) -> list[int]:
    return list(dict.fromkeys(_from_one(part.strip()) for part in text.split(",")))


def _probability(text: str) -> float:
    if not 0 <= number(text) <= 1:
        raise ArgumentTypeError(f"expected a probability from 0 to 1, such as 0.2, not {text!r}")
    return float(text)


def _coverage(text: str) -> float:
    if not 0 < number(text) < 1:
        raise ArgumentTypeError(f"expected a share between 0 and 1, such as 0.9, not {text!r}")
    return float(text)


def _quantiles(text: str) -> list[float]:
    levels = list(dict.fromkeys(map(number, text.split(","))))
    if not all(0 < level < 1 for level in levels):
        raise ArgumentTypeError(f"expected shares between 0 and 1, such as 0.1,0.9, not {text!r}")
    return levels


def _separator(text: str) -> str:
    mark = _SEPARATORS.get(text, text)
    if len(mark) != 1 or mark in '"\r\n':
        raise ArgumentTypeError(f"expected comma, semicolon, tab, space or one sign, not {text!r}")
    return mark


def _decimal(text: str) -> str:
    if text not in ("point", "comma", ".", ","):
        raise ArgumentTypeError(f"expected point or comma, not {text!r}")
    return {"point": ".", "comma": ","}.get(text, text)


def _machines(text: str) -> list[str]:
    names = list(dict.fromkeys(name.strip() for name in text.split(",")))
    if not set(names) <= set(MACHINES):
        raise ArgumentTypeError(f"expected some of {','.join(MACHINES)}, not {text!r}")
    return names
