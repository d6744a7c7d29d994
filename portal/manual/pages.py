"""The files of docs/, as HTML."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from markdown_it import MarkdownIt

SECTIONS = {"lab": "In the lab", "integration": "IT and integration", "research": "Research"}
FIRST = ("first-case", "bench", "reading", "reporting", "no-suggestion")


class Page(NamedTuple):
    path: str
    title: str
    html: str


@cache
def files() -> dict[str, Path]:
    """By their paths in the repository, so that the links between them hold. Nothing else is served."""
    root = settings.ASSETS
    found = [
        *root.glob("docs/**/*.*"),
        *(root / name for name in ("README.md", "CHANGELOG.md", "NOTICES.md")),
    ]
    return {
        path.relative_to(root).as_posix(): path for path in found if path.suffix in (".md", ".png", ".svg")
    }


@cache
def page(path: str) -> Page:
    markdown = MarkdownIt("gfm-like", {"linkify": False})
    tokens = markdown.parse(files()[path].read_text(encoding="utf-8"))
    titles = []
    for token, inside in zip(tokens, tokens[1:], strict=False):
        if token.type == "heading_open":
            titles.append("".join(part.content for part in inside.children or ()))
            token.attrSet("id", re.sub(r"[^\w\- ]", "", titles[-1].lower()).replace(" ", "-"))
        elif token.type == "table_open":
            token.attrs |= {"class": "table compact", "tabindex": "0"}
    return Page(path, titles[0], markdown.renderer.render(tokens, markdown.options, {}))


def contents() -> list[tuple[str, list[Page]]]:
    def place(path: str) -> tuple[int, str]:
        name = Path(path).stem
        return FIRST.index(name) if name in FIRST else len(FIRST), page(path).title

    pages = [path for path in files() if path.endswith(".md")]
    return [
        (title, [page(path) for path in sorted(pages, key=place) if path.startswith(f"docs/{folder}/")])
        for folder, title in SECTIONS.items()
    ]
