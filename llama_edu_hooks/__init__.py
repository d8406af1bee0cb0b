"""What the course plugs into Jupyter's server and into pytest. Both load it at every start, so it
stands outside `llama_edu`, whose import takes seconds."""

# How the plain-text form of some outputs begins:
BROKEN_CLAIM = "Note: the text says"
WIDGETS = EXPLORER, VIEWER, PROGRESS_BAR = ("<Explorer:", "<Run this cell", "<A progress bar")

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
