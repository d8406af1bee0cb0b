"""Redraw the chapters' diagrams into images/.

python scripts/make_diagrams.py
"""

from pathlib import Path

import diagrams_part_1
import diagrams_part_2

IMAGES = Path(__file__).parents[1] / "images"

if __name__ == "__main__":
    for chapter, draw in diagrams_part_1.DIAGRAMS + diagrams_part_2.DIAGRAMS:
        path = IMAGES / f"{chapter:02}_{draw.__name__}.svg"
        path.write_text(str(draw()), encoding="utf-8", newline="\n")
        print(path.name)
