"""`llama-edu quiz`: the questions for Moodle and for paper, and their key."""

import html
import re
import secrets
from collections.abc import Iterator
from pathlib import Path

from llama_edu.checkpoints.files import write_whole
from llama_edu.classroom.html_page import page, tag
from llama_edu.classroom.materials import parse_chapters
from llama_edu.course.quizzes.question import WRITERS, Question, questions
from llama_edu.errors import LlamaEduError, require_int

MAX_VERSIONS = 200
_RULE = "A count must be exact. For anything else, three digits will do."
Paper = list[tuple[int, Question]]  # each with its chapter


def write_quiz(folder: Path, chapters: str | None, seed: int | None, versions: int) -> str:
    numbers = sorted(WRITERS) if chapters is None else parse_chapters(chapters, max(WRITERS))
    require_int("--versions", versions)
    if versions > MAX_VERSIONS:
        raise LlamaEduError(f"--versions is {versions}, but must be at most {MAX_VERSIONS}.")
    seed = secrets.randbelow(10**9) if seed is None else seed
    papers = [
        [(chapter, one) for chapter in numbers for one in questions(chapter, seed + version)]
        for version in range(versions)
    ]
    files = {
        "quiz.html": page("Quiz", map(_sheet, papers, range(1, versions + 1))),
        "key.html": page("Key", (_key(p, n + 1, seed + n) for n, p in enumerate(papers))),
        "moodle.gift": "\n\n".join(_gift(papers)).encode("utf-8") + b"\n",
    }
    for name, data in files.items():
        if (folder / name).exists() and (folder / name).read_bytes() != data:
            raise LlamaEduError(
                f"{folder / name} is another quiz, and would be lost. Use a new --out."
            )
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        write_whole(folder / name, data)
    return (
        f"Wrote {len(papers[0])} questions to {folder}, from seed {seed}. Hand out quiz.html. "
        "key.html and moodle.gift have the answers."
    )


def _sheet(paper: Paper, version: int) -> str:
    items = "".join(f"<li>{tag('p', one.text)}<p>Answer: {'_' * 20}</p></li>" for _, one in paper)
    heading = tag("h1", f"How Llama works: quiz, version {version}")
    return f"<section>{heading}<p>Name: {'_' * 40}</p><p>{_RULE}</p><ol>{items}</ol></section>"


def _key(paper: Paper, version: int, seed: int) -> str:
    def item(one: Question) -> str:
        answer = tag("b", one.shown_answer + (" (within 1%)" if one.margin else ""))
        return f"<li>{tag('p', one.text)}{answer}. {html.escape(one.reasoning)}</li>"

    items = "".join(item(one) for _, one in paper)
    return (
        f"<section>{tag('h1', f'Key to version {version}, seed {seed}')}<ol>{items}</ol></section>"
    )


def _gift(papers: list[Paper]) -> Iterator[str]:
    """A category for each question, so that Moodle can draw one of its versions at random."""
    for variants in zip(*papers, strict=True):
        chapter, first = variants[0]
        yield f"$CATEGORY: How Llama works/Chapter {chapter:02}/{first.id}"
        for number, one in enumerate({one.text: one for _, one in variants}.values(), start=1):
            rule = "Give three digits." if one.margin else "Give the exact number, with no commas."
            answer = f"{one.answer:.10f}:{one.margin:.10f}" if one.margin else f"{one.answer}:0"
            text, reasoning = _escaped(f"{one.text} {rule}"), _escaped(one.reasoning)
            yield f"::{one.id} {number}::[plain]{text} {{#{answer}####{reasoning}}}"


def _escaped(text: str) -> str:
    return re.sub(r"([~=#{}:\\])", r"\\\1", text)
