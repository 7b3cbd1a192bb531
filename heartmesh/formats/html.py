"""The pieces of a self-contained HTML report. Every piece escapes the text that it is given."""

import base64
import io
import os
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote

from PIL import Image, ImageDraw

from heartmesh.core.volume import Array
from heartmesh.formats.names import THUMBNAIL

Colour = tuple[int, int, int]
Figure = tuple[Array, str, list[tuple[Array, Colour]]]
"""The first three arguments of `figure`."""

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em; color: #222 }
table { border-collapse: collapse } th, td { padding: .25em 1em; text-align: right; border-bottom: 1px solid #ddd }
th:first-child, td:first-child { text-align: left; padding-left: 0 } .text td, .text th { text-align: left }
.row { display: grid; grid-template-columns: repeat(3, 1fr); gap: 8px } figure { margin: 0 } svg, img { width: 100% }
figcaption { font-size: 13px; color: #555 } .key { margin-right: 1.2em; white-space: nowrap }
.notice { background: #fff4d6; border-left: 4px solid #e0a800; padding: .5em 1em }
"""


def page(title: str, pieces: Iterable[str]) -> str:
    head = f'<meta charset="utf-8"><title>{escape(title)}</title><style>{_STYLE}</style>'
    return f'<!DOCTYPE html>\n<html lang="en">{head}\n<h1>{escape(title)}</h1>\n' + "\n".join(pieces) + "\n</html>\n"


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def notice(text: str) -> str:
    return f'<p class="notice">{escape(text)}</p>'


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, is_text: bool = False) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    start = '<table class="text">' if is_text else "<table>"
    return start + line("th", header) + "".join(line("td", cells) for cells in rows) + "</table>"


def legend(entries: Iterable[tuple[str, Colour]]) -> str:
    keys = (f'<span class="key"><b style="color:rgb{c}">&#9632;</b> {escape(name)}</span>' for name, c in entries)
    return f"<p>{' '.join(keys)}</p>"


def gallery(figures: Iterable[str]) -> str:
    return f'<div class="row">{"".join(figures)}</div>'


def figure(picture: Array, caption: str, lines: Iterable[tuple[Array, Colour]] = (), width: float = 1) -> str:
    """A grey or RGB picture under coloured segments of shape (n, 2, 2), given as (row, column)."""
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "PNG", compress_level=1)
    rows, columns = picture.shape[:2]
    source = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    drawing = f'<image width="{columns}" height="{rows}" href="{source}"/>'
    for segments, colour in lines:
        path = "".join(f"M{b:.1f} {a:.1f}L{d:.1f} {c:.1f}" for (a, b), (c, d) in (segments + 0.5).tolist())
        drawing += f'<path d="{path}" stroke="rgb{colour}" stroke-width="{width}" stroke-linecap="round" fill="none"/>'
    return svg_figure(columns, rows, drawing, caption)


def card(picture: str, target: str, caption: str) -> str:
    """A picture that leads to a page. Both are paths from this page's folder."""
    source, link = (quote(os.fsencode(path)) for path in (picture, target))
    image = f'<img src="{source}" alt="" loading="lazy" width="640" height="320" style="height:auto">'
    return f'<figure><a href="{link}">{image}</a><figcaption>{escape(caption)}</figcaption></figure>'


def write_thumbnail(folder: Path, figures: Iterable[Figure]) -> None:
    """Figures of one size, side by side."""
    pictures = []
    for picture, _, lines in figures:
        pictures.append(Image.fromarray(picture).convert("RGB"))
        pen = ImageDraw.Draw(pictures[-1])
        for segments, colour in lines:
            for (a, b), (c, d) in segments.tolist():
                pen.line((b, a, d + ((a, b) == (c, d)), c), colour, 2)
    sheet = Image.new("RGB", (len(pictures) * pictures[0].width, pictures[0].height))
    for number, each in enumerate(pictures):
        sheet.paste(each, (number * each.width, 0))
    sheet.save(data := io.BytesIO(), "JPEG", quality=85)
    (folder / THUMBNAIL).write_bytes(data.getvalue())


def svg_figure(width: int, height: int, drawing: str, caption: str) -> str:
    svg = f'<svg viewBox="0 0 {width} {height}" role="img">{drawing}</svg>'
    return f"<figure>{svg}<figcaption>{escape(caption)}</figcaption></figure>"
