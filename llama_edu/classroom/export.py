"""The course as HTML pages that need no kernel, script or network: this is `llama-edu export`."""

import html
import re
from pathlib import Path
from typing import Any

import nbformat
from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from pygments.formatters import HtmlFormatter

from llama_edu.checkpoints.files import write_whole
from llama_edu.classroom.materials import MATERIALS, chapters, images
from llama_edu.errors import LlamaEduError

MARK = '<meta name="generator" content="llama-edu export">'
_OPENING = f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">{MARK}'
_CODE_OR_MATH = re.compile(r"`[^`]+`|\$\$(?P<block>.+?)\$\$|\$(?P<inline>[^$]+)\$", re.DOTALL)
_STYLE = """
body { max-width: 960px; margin: 2em auto; padding: 0 1em; color: #1F2430; background: white;
       font: 17px/1.55 system-ui, sans-serif }
pre { font-size: 14px; line-height: 1.4; margin: 0; padding: 0.7em; overflow-x: auto }
.highlight { background: #F5F6F8; border-radius: 6px; margin: 0.6em 0 }
.prompt, .anchor-link { display: none }
img { max-width: 100%; height: auto }
table { border-collapse: collapse; margin: 1em 0 }
th, td { padding: 0.3em 0.8em; border-bottom: 1px solid #E4E7EC; text-align: left }
math { font: 1.1em "Cambria Math", "STIX Two Math", "DejaVu Math TeX Gyre", math }
math[display=block] { margin: 1em 0; overflow-x: auto; padding: 0.2em }
details { margin: 0.5em 0 } summary { cursor: pointer } li { margin: 0.2em 0 }
"""


def export_html(folder: Path) -> Path:
    """Returns the contents page. Pages from an earlier export are replaced; no other file is."""
    notebooks = {path.stem: nbformat.read(path, as_version=4) for path in chapters()}
    reference = (MATERIALS / "docs" / "reference.md").read_text(encoding="utf-8")
    notebooks["reference"] = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_markdown_cell(reference)]
    )
    for name in [*notebooks, "index"]:
        page = folder / f"{name}.html"
        if page.exists() and not _is_ours(page.read_bytes()):
            raise LlamaEduError(
                f"{page} is not from an export, and would be lost. Export elsewhere."
            )
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for image in images():
        if (target := folder / "images" / image.name).resolve() != image.resolve():
            write_whole(target, image.read_bytes())
    links = []
    for name, notebook in notebooks.items():
        title = html.escape(notebook.cells[0].source.splitlines()[0].lstrip("# "))
        _write(
            folder / f"{name}.html", title, f'<a href="index.html">Contents</a>{_body(notebook)}'
        )
        links.append(f'<p><a href="{name}.html">{title}</a></p>')
    about = "<p>Each explorer is shown as a picture. To move its sliders, run the notebooks.</p>"
    _write(
        folder / "index.html", "How Llama works", f"<h1>How Llama works</h1>{about}{''.join(links)}"
    )
    return folder / "index.html"


def _is_ours(page: bytes) -> bool:
    """An earlier release wrote in place, so a full disk could cut a page short of its mark."""
    return MARK.encode() in page or _OPENING.encode().startswith(page)


def _body(notebook: Any) -> str:
    """Formulas become MathML, which browsers draw by themselves. They wait out the Markdown
    conversion behind placeholders."""
    formulas: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        if match.lastgroup is None:
            return match[0]
        formulas.append(convert(match[match.lastgroup], display=match.lastgroup))
        return f"FORMULA{len(formulas) - 1}X"

    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            text = _CODE_OR_MATH.sub(set_aside, cell.source)
            cell.source = text.replace("](../images/", "](images/").replace(".ipynb)", ".html)")
        for output in cell.get("outputs", []):
            if "image/png" in output.get("data", {}):
                label = output.data.get("text/plain", "").strip("<>")
                picture = f'src="data:image/png;base64,{output.data["image/png"]}"'
                output.data = {"text/html": f'<img alt="{html.escape(label)}" {picture}>'}
    body, _ = HTMLExporter(template_name="basic").from_notebook_node(notebook)
    body = re.sub(r'<p class="own-file">.*?</p>', "", body)  # a reader of the pages has none
    return re.sub(r"FORMULA(\d+)X", lambda match: formulas[int(match[1])], body)


def _write(path: Path, title: str, body: str) -> None:
    style = HtmlFormatter().get_style_defs(".highlight") + _STYLE
    page = (
        f'{_OPENING}<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{style}</style></head><body>{body}</body></html>\n"
    )
    write_whole(path, page.encode("utf-8"))
