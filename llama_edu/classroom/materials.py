"""The notebooks and images, wherever the package was installed from: this is `llama-edu init`."""

import itertools
import os
from pathlib import Path

from llama_edu.checkpoints.files import write_whole
from llama_edu.errors import LlamaEduError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries them inside the package. In a checkout they are beside it.
MATERIALS = _PACKAGE / "materials" if (_PACKAGE / "materials").is_dir() else _PACKAGE.parent


def chapters() -> list[Path]:
    """Not the copies that a learner or --restore made, which have a space, dot or dash."""
    found = sorted((MATERIALS / "notebooks").glob("[0-9][0-9]_*.ipynb"))
    return [path for path in found if path.stem.replace("_", "").isalnum()]


def images() -> list[Path]:
    return sorted((MATERIALS / "images").glob("*.svg"))


def hand_out(folder: Path, restore: str | None = None) -> list[str]:
    """Write what is missing, and never over what is there. Returns a report, line by line."""
    restored = None if restore is None else _find_chapter(restore)
    if folder.resolve() == MATERIALS.resolve():
        raise LlamaEduError(f"{folder} holds the originals. Choose another folder.")
    report, written = [], 0
    for source in chapters() + images():
        target, original = folder / source.parent.name / source.name, source.read_bytes()
        target.parent.mkdir(parents=True, exist_ok=True)
        if source == restored and target.exists() and target.read_bytes() != original:
            report.append(f"Restored {target.name}. Your copy is now {_set_aside(target).name}.")
        if not os.path.lexists(target):
            write_whole(target, original)
            written += 1
        elif target.read_bytes() != original:
            report.append(f"Kept your {target.name}, which differs from the original.")
    return [*report, f'Wrote {written} files. Open the course with: jupyter lab "{folder}"']


def _find_chapter(name: str) -> Path:
    for path in chapters():
        if name.zfill(2) in (path.name[:2], path.stem, path.name):
            return path
    raise LlamaEduError(f"There is no chapter {name!r}. Give a number from 1 to {len(chapters())}.")


def _set_aside(path: Path) -> Path:
    names = (path.with_suffix(f".edited-{number}.ipynb") for number in itertools.count(1))
    return path.rename(next(name for name in names if not os.path.lexists(name)))
