"""What only a real process shows: imports, pipes, signals and terminals."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

from boxkernel.cli import parser

COMMAND = [sys.executable, "-m", "boxkernel"]
ROWS = b"height,seeds,soil\n" + b"1.5,2,clay\n" * 60_000
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "fit", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "examples:" in done.stdout
    assert not [name for name in ("numpy", "sklearn", "pandas", "tqdm") if name in done.stderr]


@pytest.mark.parametrize("command", parser.EXAMPLES)
def test_the_examples_in_the_help_parse(command):
    for example in parser.EXAMPLES[command]:
        assert parser.parse(shlex.split(example.partition(">")[0])).command == command


@posix
@pytest.mark.slow
def test_a_closed_pipe_ends_quietly_and_output_is_utf_8_in_any_locale(run):
    run("fit train.csv --model box --target kind -o m")
    Path("long.csv").write_bytes(ROWS)
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    line = [*COMMAND, "predict", "m", "long.csv"]
    with subprocess.Popen(line, stdout=PIPE, stderr=PIPE, env=ascii_locale) as process:
        lines = [process.stdout.readline().decode() for _ in range(2)]
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
    assert lines == ["prediction\n", "naïve\n"]


@posix
@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
@pytest.mark.slow
def test_ctrl_c_and_sigterm_end_quietly_and_leave_no_file(run, sent, status):
    run("fit train.csv --model box --target kind -o m")
    before = set(Path().iterdir())
    with subprocess.Popen(
        [*COMMAND, "predict", "m", "-", "-o", "out.csv"],
        stdin=PIPE,
        stderr=PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(ROWS)  # more than a pipe holds, so the command is at work by now
        process.stdin.flush()
        process.send_signal(sent)
        assert (process.communicate()[1], process.returncode) == (b"", status)
    assert set(Path().iterdir()) == before


def test_progress_shows_on_a_terminal_only(run, monkeypatch):
    assert "Folds" not in run("evaluate train.csv --model box --target kind").err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "Folds" in run("evaluate train.csv --model box --target kind").err
    assert run("evaluate train.csv --model box --target kind --quiet").err == ""


@pytest.mark.slow
def test_a_comparison_fits_a_terminal_of_80_columns(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    out = run("compare train.csv --target kind --no-tune --cv 2").out
    assert max(map(len, out.splitlines())) <= 80


def test_reproduce_passes_its_options_on(run, monkeypatch):
    def spy(folder, **options):
        return repr((str(folder), options))

    monkeypatch.setattr("boxkernel.cli.reproduce.reproduce", spy)
    expected = ("out", {"data": Path("uci"), "nested": True, "repeats": 2, "verbose": False})
    assert run("reproduce -o out --data uci --nested --repeats 2").out == f"{expected!r}\n"
