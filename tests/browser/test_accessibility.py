"""Every screen against axe-core's rules, with JUDGEKIT_TEST_AXE naming its axe.min.js."""

import os
from pathlib import Path

import pytest

import judgekit as jk
from judgekit.model.label import Label
from tests.conftest import ROOT
from tests.support.browsing import sign_in
from tests.support.reviewing import refresh
from tests.support.viewing import to_label, viewing

SCREENS = {
    "overview": ".headline",
    "slices": "h1:text-is('Slices')",
    "judge": ".matrix",
    "traces?id=t0": ".transcript",
    "side?id=t0&other=other": ".sides",
    "compare?base=other": ".verdict.wide",
    "review": ".welcome",
}


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (390, "dark")])
def test_no_screen_breaks_a_rule(tmp_path, new_page, width, scheme):
    axe = Path(os.environ.get("JUDGEKIT_TEST_AXE") or pytest.skip("needs axe-core")).read_text()
    run, _ = to_label(tmp_path / "run", 14), to_label(tmp_path / "other", 14)
    refresh(
        run, [Label(f"t{n}", name, "no" if n % 3 else "yes", "bo") for n in range(12) for name in ("polite", "lies")]
    )
    jk.export_review(run, tmp_path / "ann.html")
    page, broken = new_page(width, color_scheme=scheme), {}

    def audit(screen, drawn):
        page.wait_for_selector(drawn)
        page.evaluate(f"() => {{ window.axe || (function () {{ {axe} }}).call(window) }}")
        found = page.evaluate("axe.run({preload: false}).then((result) => result.violations)")
        broken.update({(screen, rule["id"]): [node["html"][:150] for node in rule["nodes"][:2]] for rule in found})

    with viewing(tmp_path) as viewer:
        for address, drawn in (("runs", ".runs"), ("trends", ".charts")):
            page.goto(viewer.url + address)
            audit(address, drawn)
        for view, drawn in SCREENS.items():
            page.goto(viewer.page("run", view))
            audit(view, drawn)
        sign_in(page, "ann").keyboard.press("y")
        audit("labelling", ".ballot")
        page.keyboard.type("rude")
        page.fill("[name=step]", "999")
        audit("a note and a refused step", ".alarm")
        page.click(".bar >> text=Policy")
        audit("policy", "dialog[open]")
        page.goto(viewer.page("run", "settle?anyway"))
        audit("settling", ".opinions")
    shop = jk.run_agent(ROOT / "examples/shop/tasks.csv", f"{ROOT}/examples/shop/agent.py:answer")
    jk.discover(shop)
    page.goto((shop.path / "report.html").as_uri())
    audit("failure modes", ".mode")
    page.click(".mode:has(h3:text-is('loops')) a")
    audit("a mode's example", ".transcript")
    assert page.url.endswith("id=t12%230&step=5")
    page.goto((tmp_path / "ann.html").as_uri())
    sign_in(page, "ann").click("text=Send back")
    audit("sending back", ".welcome ol")
    assert broken == {}
