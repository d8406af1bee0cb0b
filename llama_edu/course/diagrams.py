"""A chapter's diagram, for a notebook that has been parted from its `images` folder."""

import base64
import sys
from pathlib import Path

from IPython.display import display

from llama_edu.errors import LlamaEduError, did_you_mean
from llama_edu.places import MATERIALS


def diagram(name: str) -> None:
    """Shows nothing where the chapter's own link to the picture works. In Colab it never does."""
    ours = {path.stem: path for path in (MATERIALS / "images").glob("*.svg")}
    if name not in ours:
        raise LlamaEduError(f"There is no diagram {name!r}.{did_you_mean(name, ours)}")
    if "google.colab" in sys.modules or not Path("..", "images", f"{name}.svg").is_file():
        svg = base64.b64encode(ours[name].read_bytes()).decode("ascii")
        image = f'<img alt="{name}" style="max-width:100%" src="data:image/svg+xml;base64,{svg}">'
        display({"text/html": image, "text/plain": f"<Diagram: {name}>"}, raw=True)
