"""Every chapter as a person sees it in JupyterLab: as a notebook, and as slides."""

import pytest
from browser import (
    BROKEN_IMAGES,
    EXPLORER,
    NEEDS_A_BROWSER,
    RAW_FORMULAS,
    SHOW,
    SLIDE,
    has_slider,
    jupyterlab,
    move_slider,
    presses,
    start_show,
    there_and_back,
)
from support.helpers import NOTEBOOKS, read_notebook

pytestmark = NEEDS_A_BROWSER


def change_a_control(explorer):
    explorer.scroll_into_view_if_needed()
    if has_slider(explorer):
        move_slider(explorer, there_and_back(explorer)[0])
    else:
        explorer.locator("input[type=text]").fill("$x$ <b> 中文 🦙")
        explorer.locator("input[type=text]").press("Enter")


def picture_of(explorer):
    return explorer.evaluate("async e => (await fetch(e.querySelector('img').src)).text()")


def check_explorers(page, expected):
    page.wait_for_function(f"document.querySelectorAll('{EXPLORER}').length === {expected}")
    for explorer in page.locator(EXPLORER).all():
        before, address = picture_of(explorer), explorer.locator("img").get_attribute("src")
        change_a_control(explorer)
        explorer.locator(f"img:not([src='{address}'])").wait_for()
        assert picture_of(explorer) != before


def use_the_controls(page, explorer, text):
    """Leaves the focus in a control, where the next Page Down must still turn the page."""
    before = picture_of(explorer)
    address = explorer.locator("img").get_attribute("src")
    if (box := explorer.locator("input[type=text]")).count():
        box.fill(text)
        box.press("Enter")
    else:
        handle = explorer.locator(".noUi-handle").first
        track = explorer.locator(".noUi-base").first.bounding_box()
        is_left = handle.bounding_box()["x"] < track["x"] + track["width"] / 2
        handle.hover()
        page.mouse.down()
        page.mouse.move(track["x"] + track["width"] * (0.8 if is_left else 0.2), track["y"])
        page.mouse.up()
        handle.focus()
    explorer.locator(f"img:not([src='{address}'])").wait_for()
    assert picture_of(explorer) != before


def check_show(lab, route, scale):
    page, seen, is_used = lab.page, [], False
    start_show(lab, route)
    for press in presses(page):
        assert press["prose"] >= 24 * scale and press["code"] >= 18 * scale, press
        assert press["cut"] == 0 and not (route == "Lecture" and press["editors"]), press
        assert press["pictures"] or not press["has_notice"], press
        assert seen[-1:] != [(press["place"], press["has_notice"], press["pieces"])], press
        seen.append((press["place"], press["has_notice"], press["pieces"]))
        explorer = page.locator(f"{SLIDE} {EXPLORER}:visible")
        if explorer.count() and not is_used:
            use_the_controls(page, explorer, f"The {route} at {scale} shows a llama in")
            is_used = True
    assert is_used and any(has_notice for _, has_notice, _ in seen)
    assert route == "Slides" or len(seen) <= 40
    page.keyboard.press("Escape")
    page.wait_for_selector(SHOW, state="detached")
    page.wait_for_function("!document.fullscreenElement")


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name[:2])
def test_a_chapter_runs_moves_and_presents(path):
    cells = read_notebook(path).cells
    stored = [o.get("data", {}).get("text/plain", "") for c in cells for o in c.get("outputs", [])]
    with jupyterlab() as lab:
        page = lab.page
        lab.open(path.name)
        lab.run_all()
        check_explorers(page, sum(text.startswith("<Explorer") for text in stored))
        for kind in ("error", "stderr"):
            shown = page.locator(f"[data-mime-type='application/vnd.jupyter.{kind}']")
            assert shown.all_text_contents() == []
        assert page.locator(".jp-MarkdownCell .jp-RenderedMarkdown").count() == sum(
            cell.cell_type == "markdown" for cell in cells
        )
        assert page.evaluate(BROKEN_IMAGES) == []
        assert page.evaluate(RAW_FORMULAS, ".jp-MarkdownCell .jp-RenderedMarkdown") == []
        assert page.locator("mjx-merror, .jupyter-widgets-error-widget").count() == 0

        for size in [(1280, 720), (1920, 1080)]:
            page.set_viewport_size({"width": size[0], "height": size[1]})
            check_show(lab, "Lecture", scale=size[0] / 1280)
            check_show(lab, "Slides", scale=size[0] / 1280)
        assert page.blocked == []
