"""The report: one HTML page that loads nothing and runs nothing."""

import base64
import html
import io
import warnings

import matplotlib
from matplotlib.figure import Figure

from boxkernel import __version__
from boxkernel.cli.charts import Chart
from boxkernel.cli.console import Section, printable
from boxkernel.persistence.atomic import replacing

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2128; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #dde1e6; text-align: left }
tbody th { font-weight: 500 }
.figures tr > :not(:first-child) { text-align: right; white-space: nowrap }
.charts { display: grid; gap: 1.5rem;
          grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)) }
figure { margin: 0 }
img { width: 100% }
figcaption, footer { color: #565e68; font-size: .9rem }
footer { margin-top: 2rem }
</style>"""


def write_report(
    path: str, title: str, sections: list[Section], charts: list[Chart], notes: list[str]
) -> None:
    parts = [_HEAD, _tag("title", title), _tag("h1", title), *map(_section, sections)]
    if notes:
        parts += ["<h2>Notes</h2>\n<ul>", *(_tag("li", note) for note in notes), "</ul>"]
    parts += ['<h2>Plots</h2>\n<div class="charts">', *(_chart(*c) for c in charts), "</div>"]
    parts.append(_tag("footer", f"Made by boxkernel {__version__}.") + "\n</html>\n")
    with replacing(path) as stream:
        stream.write("\n".join(parts).encode(errors="backslashreplace"))


def _tag(name: str, text: str) -> str:
    return f"<{name}>{html.escape(printable(text))}</{name}>"


def _section(section: Section) -> str:
    header = "".join(_tag("th", cell) for cell in section.header)
    rows = [
        f"<tr>{_tag('th', first)}{''.join(_tag('td', cell) for cell in rest)}</tr>"
        for first, *rest in section.rows
    ]
    opening = f'<table class="figures"><thead><tr>{header}</tr></thead>' if header else "<table>"
    table = [f'<div class="scroll">{opening}<tbody>', *rows, "</tbody></table></div>"]
    return "\n".join([_tag("h2", section.title), *table, *(_tag("p", r) for r in section.remarks)])


def _chart(caption: str, figure: Figure) -> str:
    picture = io.BytesIO()
    # Text stays text, so the browser's fonts draw the scripts that Matplotlib's own font lacks.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(picture, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
    image = f'<img src="{source}" alt="{html.escape(printable(caption))}">'
    return f"<figure>{image}{_tag('figcaption', caption)}</figure>"
