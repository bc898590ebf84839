"""HTML in which all text is escaped unless it was made here."""
import html
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Union

from mekc_report.wording import printable


@dataclass(frozen=True)
class Markup:
    text: str


Content = Union[Markup, str, None, Iterable["Content"]]


def rendered(content: Content) -> str:
    if content is None:
        return ""
    if isinstance(content, Markup):
        return content.text
    if isinstance(content, str):
        return html.escape(printable(content))
    return "".join(map(rendered, content))


def tag(selector: str, *content: Content, **attributes: str | float) -> Markup:
    """`selector` is an element and its classes, as in "div.card.wide"."""
    element, *classes = selector.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    written = "".join(
        f' {name.replace("_", "-")}="'
        f'{rendered(value) if isinstance(value, str) else format(value, ".5g")}"'
        for name, value in attributes.items())
    return Markup(f"<{element}{written}>{rendered(content)}</{element}>")


def table(heads: list[str], rows: Iterable[list[Content]], figures: Iterable[int] = ()) -> Markup:
    """The columns in `figures` are aligned to the right."""
    classes = dict.fromkeys(figures, ".figure")

    def line(element: str, cells: Iterable[Content]) -> Markup:
        return tag("tr", (tag(element + classes.get(i, ""), cell) for i, cell in enumerate(cells)))

    return tag("div.scrolls", tag("table", tag("thead", line("th", heads)),
                                  tag("tbody", (line("td", row) for row in rows))))


def bar(parts: Iterable[tuple[str, float, str]]) -> Markup:
    """Each part is its class, its share of the width, and its tooltip."""
    return tag("div.bar", (tag(f"span.{style}", style=f"width:{share:.2%}", title=title)
                           for style, share, title in parts if share > 0))


def legend(**meanings: str) -> Markup:
    return tag("p.legend", (tag("span", tag(f"i.{style}"), meaning)
                            for style, meaning in meanings.items()))


def colour_of(device: int) -> str:
    """A class."""
    return f"device{device % 8}"
