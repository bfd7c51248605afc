"""A reviewer at the labelling screen."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=20_000)


def sign_in(page, name):
    page.wait_for_selector("[name=annotator], .labelling .bar")
    if page.locator("[name=annotator]").count():
        page.fill("[name=annotator]", name)
        page.keyboard.press("Enter")
    page.wait_for_selector(".labelling .bar")
    return page


def press(page, *keys):
    """Each once the page has finished with the one before."""
    for key in keys:
        page.keyboard.press(key)
        expect(page.locator("[aria-busy], .saved:text-is('Saving…')")).to_have_count(0)


def highlighted(page):
    return page.get_attribute(".question.current", "data-criterion")


def open_trace(page):
    return page.text_content(".bar h1 small").strip()


def pressed(page):
    return page.locator(".answers [aria-pressed=true]").evaluate_all("all => all.map((e) => e.firstChild.data)")


def send_back(page, path):
    page.click("text=Send back")
    with page.expect_download() as download:
        page.click("text=Download my answers")
    download.value.save_as(path)
    return path
