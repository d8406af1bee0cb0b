"""The course's pictures: data in, Figure out. The explorers' live figures are in the submodules."""

from llama_edu.course.figures.charts import bars, columns, dots, heatmaps, histograms, lines, shares
from llama_edu.course.figures.norm import point_clouds
from llama_edu.course.figures.rope import complex_plane
from llama_edu.course.figures.serving import drafted_text
from llama_edu.course.figures.style import short_number
from llama_edu.course.figures.tokenizers import cuts
from llama_edu.course.figures.tokens import shaded_text
from llama_edu.course.figures.tuning import masked_text

__all__ = [
    "bars",
    "columns",
    "complex_plane",
    "cuts",
    "dots",
    "drafted_text",
    "heatmaps",
    "histograms",
    "lines",
    "masked_text",
    "point_clouds",
    "shaded_text",
    "shares",
    "short_number",
]
