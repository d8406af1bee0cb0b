"""JupyterLab on the loopback interface, driven by a real browser. For tests and benchmarks."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import nbformat
from playwright.sync_api import sync_playwright

from llama_edu.classroom.materials import hand_out

NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
EXPLORER = ".llama-edu-explorer"
_PANEL = "jupyterapp.shell.currentWidget"


@contextmanager
def new_page(size: tuple[int, int] = (1280, 720)) -> Iterator[Any]:
    """A page that can reach only files and this machine. `page.blocked` lists other attempts."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": size[0], "height": size[1]})
        page.set_default_timeout(120_000)
        page.blocked = []

        def block(route: Any) -> None:
            page.blocked.append(route.request.url)
            route.abort()

        page.route(lambda url: not url.startswith(("http://127.0.0.1:", "file:")), block)
        yield page
        browser.close()


class Lab:
    def __init__(self, page: Any, port: int, token: str, server: int, folder: Path) -> None:
        self.page, self.server_pid, self.folder = page, server, folder
        self._url = f"http://127.0.0.1:{port}/lab/tree/notebooks/{{}}?reset&token={token}"

    def open(self, name: str) -> None:
        self.page.goto(self._url.format(name))
        self.page.wait_for_function(
            f"window.jupyterapp && {_PANEL}?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        self.page.evaluate("jupyterapp.shell.collapseLeft()")

    def command(self, name: str, **arguments: Any) -> None:
        self.page.evaluate(
            "async a => { await jupyterapp.commands.execute(...a) }", [name, arguments]
        )

    def run_all(self) -> None:
        self.command("notebook:run-all-cells")

    def open_cells(self, *sources: str) -> None:
        """A notebook of these code cells."""
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        path = self.folder / "notebooks" / "scratch.ipynb"
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), path)
        self.open(path.name)

    def close(self) -> None:
        self.page.evaluate(f"{_PANEL}.sessionContext.shutdown()")
        self.page.evaluate(f"{_PANEL}.model.dirty = false")


@contextmanager
def jupyterlab(size: tuple[int, int] = (1280, 720)) -> Iterator[Lab]:
    """Serves a fresh copy of the course, with settings of its own."""
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        hand_out(home / "course")
        settings = home / "settings/@jupyterlab/apputils-extension/notification.jupyterlab-settings"
        settings.parent.mkdir(parents=True)
        settings.write_text(json.dumps({"fetchNews": "false"}), encoding="utf-8")
        with socket.create_server(("127.0.0.1", 0)) as free:
            port, token = free.getsockname()[1], secrets.token_hex()
        options = f"""--no-browser --allow-root --ip=127.0.0.1 --port={port} --port-retries=0
            --expose-app-in-browser --LabApp.extension_manager=readonly --LabApp.news_url=None
            --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate""".split()
        private = {
            "LLAMA_EDU_WORK": "",  # the copy's own folder
            "JUPYTER_TOKEN": token,
            "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
            "JUPYTERLAB_WORKSPACES_DIR": str(home / "workspaces"),
            "JUPYTER_DATA_DIR": str(home / "data"),
        }
        server = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *options],
            cwd=home / "course",
            env=os.environ | private,
            stderr=stack.enter_context((home / "log").open("wb")),
        )
        stack.callback(server.wait)
        stack.callback(server.terminate)
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0 or server.poll() is not None:
                    break
            time.sleep(0.1)
        if server.poll() is not None:
            raise RuntimeError((home / "log").read_text(encoding="utf-8"))
        yield Lab(stack.enter_context(new_page(size)), port, token, server.pid, home / "course")


# Presses a key on a slider, and gives the milliseconds until the next picture has been painted.
_MOVE = """async (explorer, key) => {
    const picture = explorer.querySelector('img'), start = performance.now();
    const loaded = new Promise(done => picture.addEventListener('load', done, {once: true}));
    const late = new Promise((_, fail) => setTimeout(fail, 60000, 'the picture did not change'));
    explorer.querySelector('.noUi-handle').dispatchEvent(new KeyboardEvent('keydown', {key}));
    await Promise.race([loaded, late]);
    await new Promise(requestAnimationFrame);
    return performance.now() - start;
}"""


def there_and_back(explorer: Any) -> list[str]:
    """The keys that move an explorer's first slider by one step, and then undo that."""
    handle = explorer.locator(".noUi-handle").first
    at_the_end = handle.get_attribute("aria-valuenow") == handle.get_attribute("aria-valuemax")
    return ["ArrowLeft", "ArrowRight"] if at_the_end else ["ArrowRight", "ArrowLeft"]


def move_slider(explorer: Any, key: str) -> float:
    return float(explorer.evaluate(_MOVE, key))


def slides(lab: Lab) -> Iterator[tuple[int, int]]:
    """Present the open notebook, pressing Page Down from the first cell to the last.
    Yields each cell's index, and how many pixels of the slide do not fit once it is shown."""
    page, active = lab.page, f"{_PANEL}.content.activeCellIndex"
    page.evaluate(f"{active} = 0")
    lab.command("deck:start")
    for index in range(page.evaluate(f"{_PANEL}.model.cells.length")):
        page.wait_for_function(f"{active} === {index}", timeout=10_000)
        page.wait_for_timeout(120)
        if page.evaluate(_OVERFLOW):  # it may still be settling
            page.wait_for_timeout(1000)
        yield index, int(page.evaluate(_OVERFLOW))
        page.keyboard.press("PageDown")
    lab.command("deck:stop")


_OVERFLOW = """() => {
    const frame = document.querySelector('.jp-WindowedPanel-outer').getBoundingClientRect();
    const [top, bottom] = [Math.max(frame.top, 0), Math.min(frame.bottom, innerHeight)];
    const cells = [...document.querySelectorAll('.jp-Cell')].filter(cell => cell.offsetHeight);
    const boxes = cells.map(cell => cell.getBoundingClientRect());
    const parts = cells.flatMap(cell => [...cell.querySelectorAll(
        '.cm-scroller, .jp-RenderedMarkdown, .jp-OutputArea-output')]);
    const outside = boxes.flatMap(b => [top - b.top, b.bottom - bottom, b.right - innerWidth]);
    return Math.max(0, ...outside,
                    ...parts.map(part => part.scrollWidth - part.clientWidth - 1)) | 0;
}"""
