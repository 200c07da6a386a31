"""Builds HTML pages that need no other file. Text is escaped unless it is already `Html`."""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from alvinn.data.files import Output, PathLike
from sim.arrays import Array
from sim.text import printable

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2330; max-width: 1060px; margin: 2em auto; padding: 0 1em }
h1 { overflow-wrap: anywhere } h2 { margin-top: 2em; border-bottom: 1px solid #ccd3de } p { max-width: 50em }
img { max-width: 100% } img.pixels { image-rendering: pixelated; display: block }
.row { display: flex; flex-wrap: wrap; gap: 14px } figure { margin: 0 } figcaption { font-size: 13px; color: #4c586b }
.scroll { overflow-x: auto } table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 3px 12px; text-align: right; white-space: nowrap } tr:nth-child(even) { background: #f0f3f8 }
.formula { font: 14px/1.5 ui-monospace, monospace; background: #f0f3f8; padding: .5em 1em; max-width: none }
"""


class Html(str):
    """Markup that is known to be safe."""


@dataclass(frozen=True, repr=False)
class Page:
    """A whole page. A notebook shows it in a frame of its own."""

    html: str

    def __repr__(self) -> str:
        return f"<Page of {len(self.html) // 1000} kB: save(path) writes it>"

    def _repr_html_(self) -> str:
        return tag(
            "iframe", srcdoc=self.html, sandbox="", width="100%", height=640, style="border: 0; background: white"
        )

    def save(self, path: PathLike, *, force: bool = False) -> None:
        (output := Output.of(path, force)).check()
        output.write(self.html.encode())


def tag(name: str, *children: object, **attributes: object) -> Html:
    """An HTML element. A trailing underscore is dropped from an attribute's name, so `class_` gives `class`."""
    inside = "".join(child if isinstance(child, Html) else html.escape(printable(child)) for child in children)
    opening = "".join(f' {key.rstrip("_")}="{html.escape(str(value))}"' for key, value in attributes.items())
    return Html(f"<{name}{opening}>" + ("" if name == "img" else f"{inside}</{name}>\n"))


def png(data: bytes, description: str, **attributes: object) -> Html:
    return tag("img", src=f"data:image/png;base64,{base64.b64encode(data).decode()}", alt=description, **attributes)


def pixels(image: Array, description: str, width: int = 128) -> Html:
    """An image with sharp pixels. A uint8 array is shown as it is. Any other runs from black at −1 to white at 1."""
    if image.dtype != np.uint8:
        image = (image.clip(-1, 1) * 127.5 + 127.5).astype(np.uint8)
    Image.fromarray(image).save(buffer := io.BytesIO(), "PNG")
    return png(buffer.getvalue(), description, class_="pixels", width=width)


def captioned(caption: str, *pictures: Html) -> Html:
    return tag("figure", *pictures, tag("figcaption", caption))


def row(figures: Iterable[Html]) -> Html:
    return tag("div", *figures, class_="row")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    """An HTML table. Floats are shown to five significant figures."""
    body = (tag("tr", *(tag("td", f"{c:+.5g}" if isinstance(c, float) else c) for c in cells)) for cells in rows)
    return tag("div", tag("table", tag("tr", *(tag("th", name) for name in header)), *body), class_="scroll")


def page(title: str, *parts: Html) -> Page:
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    body = tag("body", tag("h1", title), *parts)
    whole = tag("html", tag("head", Html(head), tag("title", title), tag("style", Html(_STYLE))), body, lang="en")
    return Page(f"<!doctype html>\n{whole}")
