"""A report under construction: Markdown, the same as one offline HTML page, and SVG figures.

Every method takes plain text and escapes it, so no id or label can become markup.
"""

import base64
import html
import re
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from markdown_it import MarkdownIt
from matplotlib.figure import Figure

from gnl_eval.explain.text import Table, printable
from gnl_eval.report.canvas import to_svg
from gnl_eval.runs.layout import REPORT
from gnl_eval.runs.manifest import describe
from gnl_eval.runs.publish import locked, publishing

# An underscore between two letters or digits is never emphasis, and reads better bare.
_SPECIAL = re.compile(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+]))")
_DOCUMENT = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<main>
{body}</main>
</body>
</html>
"""


def _inline(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", html.escape(printable(text), quote=False))


def _block(text: str) -> str:
    return _LIST_MARK.sub(r"\1\\", _inline(text).lstrip())


class Page:
    """Blocks in reading order. `attachments` are further files to save, by name."""

    def __init__(self, title: str, stem: str = "report") -> None:
        self.attachments: dict[str, str] = {}
        self._title = title
        self._stem = stem
        self._blocks = [f"# {_inline(title)}"]

    def section(self, title: str) -> None:
        """Start a part that the page's contents list."""
        self._blocks.append(f"## {_inline(title)}")

    def subsection(self, title: str) -> None:
        """Start a part of a section."""
        self._blocks.append(f"### {_inline(title)}")

    def text(self, *sentences: str) -> None:
        """Add a paragraph."""
        self._blocks.append(_block(" ".join(filter(None, sentences))))

    def answer(self, lead: str, *sentences: str) -> None:
        """Add a paragraph that stands out, and opens in bold."""
        rest = _inline(" ".join(filter(None, sentences)))
        self._blocks.append(f"> **{_inline(lead).strip()}** {rest}".rstrip())

    def formula(self, line: str) -> None:
        """Add a line in a fixed-width font."""
        self._blocks.append(f"    {printable(line)}")

    def bullets(self, items: Iterable[str]) -> None:
        """Add a list, unless it is empty."""
        if lines := [f"- {_block(item)}" for item in items]:
            self._blocks.append("\n".join(lines))

    def table(self, table: Table) -> None:
        """Add a table, unless it is empty."""
        if not table.rows:
            return
        rule = ["--:" if right else "---" for right in table.numeric()]
        header, *rows = ([_inline(cell) for cell in row] for row in (table.header, *table.rows))
        self._blocks.append("\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows)))

    def figure(self, name: str, figure: Figure, title: str, *caption: str) -> None:
        """Add a figure, saved as assets/NAME.svg. The name must be the code's, not a user's."""
        self.attachments[f"assets/{name}.svg"] = to_svg(figure)
        self._blocks.append(f"![{_inline(title)}](assets/{name}.svg)")
        self.text(f"{title}.", *caption)

    def save(self, folder: Path) -> None:
        """Write the report to a new or empty folder."""
        markdown = "\n\n".join(self._blocks) + "\n"
        pages = {f"{self._stem}.md": markdown, f"{self._stem}.html": self._html(markdown)}
        for name, content in (self.attachments | pages).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content, encoding="utf-8")
        describe(folder, REPORT)

    def publish(self, parent: Path) -> Path:
        """Replace the report of a run, study or demo, and return the HTML page."""
        with locked(parent), publishing(parent / REPORT, REPORT, force=True) as staging:
            self.save(staging)
        return parent / REPORT / f"{self._stem}.html"

    def _html(self, markdown: str) -> str:
        parser = MarkdownIt("commonmark", {"html": False}).enable("table")
        tokens = parser.parse(markdown)
        links: list[str] = []
        for position, token in enumerate(tokens):
            if token.type == "heading_open" and token.tag == "h2":
                token.attrSet("id", anchor := f"section-{len(links) + 1}")
                title = parser.renderInline(tokens[position + 1].content)
                links.append(f'<a href="#{anchor}">{title}</a>')
            for image in (child for child in token.children or () if child.type == "image"):
                svg = base64.b64encode(self.attachments[str(image.attrs["src"])].encode())
                image.attrSet("src", f"data:image/svg+xml;base64,{svg.decode()}")
        body = parser.renderer.render(tokens, parser.options, {})
        return _DOCUMENT.format(
            title=html.escape(printable(self._title)),
            style=files(__package__).joinpath("style.css").read_text(encoding="utf-8"),
            body=body.replace("</h1>", f"</h1>\n<nav>{''.join(links)}</nav>", 1),
        )
