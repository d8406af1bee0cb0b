"""`llama-edu export`: the site, built aside and then moved into a folder without harming it."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
from tqdm import tqdm

from llama_edu.checkpoints.files import write_whole
from llama_edu.classroom.materials import released
from llama_edu.classroom.site.building import MARK, build
from llama_edu.errors import LlamaEduError

LIST = ".llama-edu-export"  # names the files that an export wrote, and so may replace or remove
_FIRST_OPENING = f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">{MARK}'


def export_html(folder: Path, *, explorers: bool = False) -> Path:
    """Returns the front page. Files from an earlier export are replaced; no other file is."""
    course = released()
    images = {name: data for name, data in course.items() if name.endswith(".svg")}
    notebooks = {
        Path(name).stem: nbformat.reads(data.decode("utf-8"), as_version=4)
        for name, data in course.items()
        if name not in images
    }
    listed = _listed(folder)
    for name in [*notebooks, "index", "glossary", "reference", "search"]:  # before the long wait
        _refuse_to_replace(folder / f"{name}.html", listed)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="llama-edu-") as work:
        recordings = _record(notebooks, Path(work, "site")) if explorers else {}
        _publish(build(notebooks, images, recordings, Path(work)), folder)
    return folder / "index.html"


def _record(notebooks: Mapping[str, Any], site: Path) -> dict[str, Any]:
    from llama_edu.classroom.site.recording import live_explorers, record
    from llama_edu.course.chapter import require_chosen_model

    require_chosen_model()
    return {
        cell: record(explorer, name, site)
        for notebook in tqdm(notebooks.values(), "Recording", unit="chapter", disable=None)
        for cell, name, explorer in live_explorers(notebook)
    }


def _publish(site: Path, folder: Path) -> None:
    new = {folder / path.relative_to(site): path for path in site.rglob("*") if path.is_file()}
    old = _listed(folder)
    # The same file may be there already, and someone else's: a course folder's diagrams, say.
    changed = [t for t, s in new.items() if not t.is_file() or t.read_bytes() != s.read_bytes()]
    for target in changed:
        _refuse_to_replace(target, old)
    _write_list(folder, old | {*changed})
    for target in sorted(changed, key=lambda path: path.suffix == ".html"):  # pages last
        target.parent.mkdir(parents=True, exist_ok=True)
        write_whole(target, new[target].read_bytes())
    for stale in old - new.keys():
        stale.unlink(missing_ok=True)
    _write_list(folder, (old | {*changed}) & new.keys())


def _listed(folder: Path) -> set[Path]:
    names = (folder / LIST).read_text("utf-8", "replace") if (folder / LIST).is_file() else ""
    paths = (folder / name for name in names.splitlines())
    return {p for p in paths if p.is_file() and p.resolve().is_relative_to(folder.resolve())}


def _write_list(folder: Path, paths: set[Path]) -> None:
    names = sorted(path.relative_to(folder).as_posix() for path in paths)
    write_whole(folder / LIST, "\n".join(names).encode("utf-8"))


def _refuse_to_replace(path: Path, listed: set[Path]) -> None:
    if path.exists() and not _is_ours(path, listed):
        raise LlamaEduError(f"{path} is not from an export, and would be lost. Export elsewhere.")


def _is_ours(path: Path, listed: set[Path]) -> bool:
    """The first release kept no list, and wrote in place: a full disk could cut a page short."""
    if path.suffix == ".html":
        page = path.read_bytes()
        return MARK.encode() in page or _FIRST_OPENING.encode().startswith(page)
    index = path.parent.parent / "index.html"
    return path in listed or (path.suffix == ".svg" and index.is_file() and _is_ours(index, listed))
