"""Figures for chapter 13."""

from collections.abc import Mapping, Sequence
from typing import Any

from llama_edu.course.figures import style, tokens
from llama_edu.course.figures.live import LiveFigure
from llama_edu.course.figures.style import CourseFigure, heading, new_figure, styled, write

WHOLE, PART, NEW = "#D6EAF8", "#F3DCE9", "#F6C9A8"  # a token, a part of a character, the latest


def spelled(token: bytes | str) -> str:
    """Bytes that are no whole characters show in hexadecimal."""
    try:
        return token if isinstance(token, str) else token.decode()
    except UnicodeDecodeError:
        return token.hex("-").upper()  # type: ignore[union-attr]


def _shades(cut: Sequence[Any], newest: bytes | None = None) -> list[str]:
    def shade(token: Any) -> str:
        is_whole = isinstance(token, str) or "\ufffd" not in token.decode(errors="replace")
        return WHOLE if is_whole else PART

    return [NEW if token == newest else shade(token) for token in cut]


@styled()
def cuts(rows: Mapping[str, Sequence[Any]], *, title: str) -> CourseFigure:
    """Texts as their tokens, each under its name and its count."""
    laid = [tokens.flow([*map(spelled, cut)] or [""], per_line=88) for cut in rows.values()]
    lines = sum(places[-1, 1] + 2.1 for _, places in laid)
    figure, ax = new_figure(title, height=0.6 + 0.33 * lines)
    top = 0.0
    for (name, cut), (labels, places) in zip(rows.items(), laid, strict=True):
        write(ax, 0, top, f"{name}: {len(cut)} tokens", weight="bold")
        places[:, 1] += top + 0.9
        tokens.chips(ax, labels, places, _shades(cut), height=0.85)
        top = places[-1, 1] + 1.2
    ax.set(xlim=(0, 1), ylim=(top - 0.6, -0.6), title=title)
    ax.axis("off")
    return figure


@styled()
def merge_steps() -> LiveFigure:
    figure, ax = new_figure(
        "a text, after so many merges", height=2.1, left=0.02, right=0.98, top=0.82, bottom=0.02
    )
    ax.set(xlim=(0, 1), ylim=(1, 0))
    ax.axis("off")

    def paint(cut: Sequence[bytes], done: int, last: tuple[bytes, bytes] | None) -> None:
        """`last` is the latest merge that changed this text."""
        tokens.coloured_flow(ax, [*map(spelled, cut)], _shades(cut, last and b"".join(last)), 3)
        parts = [style.visible(spelled(part)) for part in last or ()]
        latest = f"   The last to act here:  {parts[0]}  +  {parts[1]}" if last else ""
        heading(ax, f"After {done} merges: {len(cut)} tokens.{latest}")

    return LiveFigure(figure, paint)


@styled()
def vocabulary_sizes(sizes: Sequence[int]) -> LiveFigure:
    figure, (text, curve) = new_figure(
        "one text under vocabularies of several sizes", rows=2, height=4.3,
        left=0.09, right=0.98, top=0.92, bottom=0.12, hspace=0.08, height_ratios=[1, 1.5],
    )  # fmt: skip
    text.set(xlim=(0, 1), ylim=(1, 0))
    text.axis("off")
    curve.set(xscale="log", xlim=(sizes[0] / 1.2, sizes[-1] * 1.2), ylim=(0, 1.2))
    curve.set_xticks(sizes, [f"{size:,}" for size in sizes])
    curve.minorticks_off()
    curve.set(xlabel="size of the vocabulary (log scale)", ylabel="tokens a byte")
    curve.grid()

    def paint(cut: Sequence[bytes], counts: Sequence[int], chosen: int) -> None:
        tokens.coloured_flow(text, [*map(spelled, cut)], _shades(cut), 3)
        shares = [count / counts[0] for count in counts]
        curve.plot(sizes, shares, "o-", color=style.MAIN, ms=5, label="shares")
        curve.plot(sizes[chosen], shares[chosen], "o", color=style.BAD, ms=12)
        heading(
            text, f"A vocabulary of {sizes[chosen]:,}: {counts[0]} bytes make {len(cut)} tokens"
        )

    return LiveFigure(figure, paint)
