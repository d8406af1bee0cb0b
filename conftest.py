"""Makes a bare `pytest --nbval notebooks` the strict run that CI does, and adds --all."""

from pathlib import Path

import pytest

pytest_plugins = ["llama_edu_hooks.testing"]
CELL_TIMEOUT_SECONDS = 300


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    option = config.option
    if not hasattr(option, "nbval"):
        return
    option.nbval_sanitize_with = option.nbval_sanitize_with or str(
        Path(__file__).parent / "notebooks" / "nbval.cfg"
    )
    option.nbval_current_env = option.nbval_kernel_name is None
    if option.nbval_cell_timeout == 2000:  # nbval's default
        option.nbval_cell_timeout = CELL_TIMEOUT_SECONDS


def pytest_collection_finish(session):
    """Download the model and build the font cache now, so that neither shows in a cell's output."""
    if any(item.path.suffix == ".ipynb" for item in session.items):
        from llama_edu.course.chapter import prefetch

        prefetch()


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests marked thorough")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        thorough = [item for item in items if item.get_closest_marker("thorough")]
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]
        config.hook.pytest_deselected(items=thorough)
