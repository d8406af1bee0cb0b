"""Redraw the chapters' diagrams into images/.

python scripts/make_diagrams.py
"""

import importlib
import pkgutil
from pathlib import Path

import diagrams

IMAGES = Path(__file__).parents[1] / "images"

if __name__ == "__main__":
    for found in pkgutil.iter_modules(diagrams.__path__):
        diagram = importlib.import_module(f"diagrams.{found.name}")
        path = IMAGES / f"{diagram.CHAPTER:02}_{found.name}.svg"
        path.write_text(str(diagram.draw()), encoding="utf-8", newline="\n")
        print(path.name)
