"""Plain pages for a teacher to hand on or print."""

import html
import re
from collections.abc import Iterable, Sequence

_STYLE = """
body { max-width: 50em; margin: 2em auto; padding: 0 1em; font: 17px/1.5 system-ui, sans-serif }
pre { padding: 0.6em; background: #8881; overflow-x: auto } p { overflow-wrap: anywhere }
table { border-collapse: collapse }
th, td { padding: 0.3em 0.8em; border-bottom: 1px solid #8884; text-align: left }
h3 { margin-bottom: 0 } li { margin-bottom: 1em; break-inside: avoid }
section + section { break-before: page }
"""


def page(title: str, parts: Iterable[str]) -> bytes:
    """`parts` are HTML already. The page runs no script and fetches nothing, whatever is in it."""
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; """
        """style-src 'unsafe-inline'">"""
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{tag('title', title)}<style>{_STYLE}</style></head>\n<body>\n"
        + "\n".join(parts)
        + "\n</body></html>\n"
    ).encode("utf-8", errors="replace")


def tag(name: str, text: object) -> str:
    return f"<{name}>{html.escape(str(text))}</{name}>"


def inline(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(text))


def paragraphs(message: str) -> str:
    """As the checker writes them: an indented one is code or numbers."""
    return "".join(
        tag("pre", part) if part.startswith(" ") else f"<p>{inline(part)}</p>"
        for part in message.split("\n\n")
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["".join(tag("th", name) for name in header)]
    lines += ["".join(f"<td>{inline(str(cell))}</td>" for cell in row) for row in rows]
    return "<table>" + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table>"
