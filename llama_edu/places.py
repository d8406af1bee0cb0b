"""Where the notebooks, images and docs are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries them inside the package. In a checkout they are beside it.
MATERIALS = _PACKAGE / "materials" if (_PACKAGE / "materials").is_dir() else _PACKAGE.parent
