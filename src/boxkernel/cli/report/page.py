"""The parts of a page that loads nothing and runs nothing. Every text is escaped here."""

import base64
import html
import io
import warnings
from collections.abc import Iterable, Sequence

import matplotlib

from boxkernel import __version__
from boxkernel.cli.console import Section, printable
from boxkernel.cli.report.canvas import Chart
from boxkernel.persistence.atomic import replacing

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2128; background: #fff;
       max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.7rem; line-height: 1.2 }
h2 { font-size: 1.2rem; margin: 2.5rem 0 .5rem; break-after: avoid }
.verdict { border-left: .3rem solid #1f5fa8; background: #eef4fb; padding: .2rem 1.1rem }
.verdict.doubtful { border-color: #b4530f; background: #fcf3ea }
.verdict p:first-child { font-size: 1.2rem; font-weight: 600; line-height: 1.4 }
.cards, .charts { display: grid; gap: 1rem; margin: 1.2rem 0 }
.cards { grid-template-columns: repeat(auto-fit, minmax(9.5rem, 1fr)) }
.cards div { border: 1px solid #dde1e6; border-radius: .4rem; padding: .7rem .9rem }
.cards strong { display: block; font-size: 1.6rem; line-height: 1.3 }
.cards small { display: block; color: #565e68 }
.charts { gap: 2rem; grid-template-columns: repeat(auto-fill, minmax(min(22rem, 100%), 1fr)) }
figure { margin: 0; break-inside: avoid; display: grid; align-content: space-between }
figcaption strong { display: block; color: #1c2128; font-size: 1rem }
img { width: 100%; margin-top: .4rem }
/* A shadow shows where a table goes on to the right. */
.scroll { overflow-x: auto; background: linear-gradient(#fff, #fff) right / 1rem no-repeat local,
          linear-gradient(to left, #0003, #0000) right / .7rem no-repeat }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: .3rem .7rem; border-bottom: 1px solid #dde1e6; text-align: left }
thead th { vertical-align: bottom }
tbody th { font-weight: 500 }
tr > :not(:first-child) { text-align: right }
td { white-space: nowrap }
dt { font-weight: 600 }
dd { margin: 0 0 .5rem }
figcaption, footer { color: #565e68; font-size: .9rem }
footer { margin-top: 2rem }
@media (max-width: 32rem) {
  table { font-size: .75rem }
  th, td { padding: .3rem .2rem; white-space: normal }
  thead th { font-weight: 500 }
}
</style>"""


def write_page(path: str, title: str, parts: Iterable[str]) -> None:
    footer = tag("footer", f"Made by boxkernel {__version__}.")
    page = "\n".join([_HEAD, tag("title", title), tag("h1", title), *parts, footer, "</html>\n"])
    with replacing(path) as stream:
        stream.write(page.encode(errors="backslashreplace"))


def tag(name: str, text: str) -> str:
    return f"<{name}>{html.escape(printable(text))}</{name}>"


def verdict(sentences: Sequence[str], *, doubtful: bool) -> str:
    text = "".join(tag("p", part) for part in (sentences[0], " ".join(sentences[1:])) if part)
    return f'<div class="{"verdict doubtful" if doubtful else "verdict"}">{text}</div>'


def cards(figures: Iterable[tuple[str, str, str]]) -> str:
    """A row of cards. Each has a figure, its name, and a figure to compare it with."""
    items = (
        tag("strong", value) + tag("span", name) + tag("small", to) for value, name, to in figures
    )
    return '<div class="cards">' + "".join(f"<div>{item}</div>" for item in items) + "</div>"


def bullets(lines: Iterable[str]) -> str:
    return "<ul>" + "\n".join(tag("li", line) for line in lines) + "</ul>"


def glossary(terms: dict[str, str]) -> str:
    return "<dl>" + "\n".join(tag("dt", t) + tag("dd", text) for t, text in terms.items()) + "</dl>"


def table(section: Section) -> str:
    header = "".join(tag("th", cell) for cell in section.header)
    rows = [
        f"<tr>{tag('th', first)}{''.join(tag('td', cell) for cell in rest)}</tr>"
        for first, *rest in section.rows
    ]
    opening = f'<div class="scroll"><table><thead><tr>{header}</tr></thead><tbody>'
    remarks = [tag("p", remark) for remark in section.remarks]
    return "\n".join([tag("h2", section.title), opening, *rows, "</tbody></table></div>", *remarks])


def charts(drawn: Iterable[Chart]) -> str:
    return '<div class="charts">' + "\n".join(map(_chart, drawn)) + "</div>"


def _chart(chart: Chart) -> str:
    picture = io.BytesIO()
    # Text stays text, so the browser's fonts draw the scripts that Matplotlib's font lacks.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        chart.figure.savefig(picture, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
    image = f'<img src="{source}" alt="{html.escape(printable(chart.title))}">'
    caption = tag("strong", chart.title) + tag("span", chart.caption)
    return f"<figure><figcaption>{caption}</figcaption>{image}</figure>"
