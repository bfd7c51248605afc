import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs Chromium on PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def new_page(browser):
    """Each page is in a browser of its own. The test fails on any script error, policy violation or outside request."""
    contexts, mishaps = [], []

    def open_page(width=1280, height=800, **options):
        contexts.append(context := browser.new_context(viewport={"width": width, "height": height}, **options))
        context.set_default_timeout(20_000)
        context.on("weberror", lambda event: mishaps.append(event.error))
        context.on("console", lambda message: "Failed to load" in message.text or mishaps.append(message.text))
        context.on(
            "request",
            lambda request: request.url.startswith(("file:", "http://127.0.0.1:")) or mishaps.append(request.url),
        )
        return context.new_page()

    yield open_page
    for context in contexts:
        context.close()
    assert mishaps == []
