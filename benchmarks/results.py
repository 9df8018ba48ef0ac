"""Results as data, with the conditions of their run, and as tables in the manual."""

import json
import os
import platform
import re
from contextlib import suppress
from datetime import date
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import psutil
from threadpoolctl import threadpool_info

from benchmarks import headlines
from benchmarks.harness import ROOT, Row

FOLDER = ROOT / "benchmarks" / "results"
PACKAGES = (
    "boxkernel numpy scipy numba scikit-learn scikit-learn-intelex piqp fastrvm dask catboost"
    " skrub statsforecast"
)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PLACE = re.compile(r"(<!-- table: ([^\n]+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def conditions() -> dict[str, Any]:
    """The machine, the versions and the threads."""
    processor, versions = platform.processor(), {"python": platform.python_version()}
    with suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    for package in PACKAGES.split():
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    fields = ("internal_api", "version", "architecture", "num_threads")
    return {
        "date": date.today().isoformat(),
        "machine": {
            "processor": processor,
            "cores": os.cpu_count(),
            "memory, GB": round(psutil.virtual_memory().total / 1e9),
            "system": f"{platform.system()} {platform.machine()}",
        },
        "versions": versions,
        "threads": [{key: pool.get(key) for key in fields} for pool in threadpool_info()],
    }


def store(name: str, rows: list[Row]) -> None:
    """Replace the results of one benchmark."""
    FOLDER.mkdir(exist_ok=True)
    record = conditions() | {"rows": rows}
    text = json.dumps(record, indent=1, ensure_ascii=False, default=lambda number: number.item())
    (FOLDER / f"{name}.json").write_text(text + "\n", encoding="utf-8")


def cell(value: Any) -> str:
    """Three figures for a number, since timings repeat no better."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int) or (isinstance(value, float) and 999.5 <= abs(value) < 1e9):
        return f"{value:,.0f}"
    if isinstance(value, float):
        return f"{value:.3g}"
    return "" if value is None else str(value)


def tables(rows: list[Row]) -> dict[str, str]:
    """Markdown for each table that the rows name."""
    found = {}
    for name in dict.fromkeys(row["table"] for row in rows):
        own = [row for row in rows if row["table"] == name]
        headings = list(dict.fromkeys(key for row in own for key in row if key != "table"))
        body = [[cell(row.get(key)) for key in headings] for row in own]
        lines = [headings, ["---"] * len(headings), *body]
        found[name] = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return found


def stored_tables() -> dict[str, str]:
    """The tables of every benchmark's last run."""
    records = {p.stem: json.loads(p.read_text("utf-8")) for p in sorted(FOLDER.glob("*.json"))}
    rows = [row for record in records.values() for row in record["rows"]]
    return tables(rows + headlines.headlines(rows) + headlines.conditions(records))


def fill_manual() -> None:
    """Put each stored table between its markers in the README and the manual."""
    known = stored_tables()

    def filled(place: re.Match[str]) -> str:
        opening, name, closing = place.groups()
        return f"{opening}{known[name]}\n{closing}" if name in known else place.group()

    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        if (new := PLACE.sub(filled, text)) != text:
            page.write_text(new, encoding="utf-8")
