"""The main way through, in Firefox. Playwright drives only a build of its own, so this uses Mozilla's Marionette."""

import shutil
import socket
import subprocess

import pytest

import judgekit as jk
from tests.support.viewing import answers_of, eventually, said, to_label, viewing

marionette = pytest.importorskip("marionette_driver.marionette")

# Firefox must ask nothing of its own of any other machine, so all but loopback goes to a proxy that is not there.
PREFERENCES = {"network.proxy.type": 1, "network.proxy.socks": '"127.0.0.1"', "network.proxy.socks_remote_dns": "true"}


@pytest.fixture
def firefox(tmp_path_factory):
    path = shutil.which("firefox-esr") or shutil.which("firefox") or pytest.skip("needs Firefox on PATH")
    profile = tmp_path_factory.mktemp("profile")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        preferences = PREFERENCES | {"marionette.port": port, "network.proxy.socks_port": unanswered.getsockname()[1]}
        (profile / "user.js").write_text(
            "".join(f'user_pref("{name}", {value});\n' for name, value in preferences.items())
        )
        command = [path, "--headless", "--marionette", "--no-remote", "--profile", profile, "--window-size", "1280,800"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                client = marionette.Marionette("127.0.0.1", port=port)
                client.start_session(timeout=120)
                client.timeout.implicit = 20
                yield client
            finally:
                process.kill()


def label(firefox, address, name, keys):
    firefox.navigate("about:blank")
    firefox.navigate(address)
    found = firefox.find_element("css selector", "[name=annotator], .who button")
    if found.tag_name == "button":
        found.click()
    box = firefox.find_element("css selector", "[name=annotator]")
    box.clear()
    box.send_keys(f"{name}\ue007")
    ballot = firefox.find_element("css selector", ".ballot")
    if keys:
        ballot.send_keys(keys)
        eventually(lambda: firefox.find_element("css selector", ".saved").text in ("Saved", "Kept in this browser"))
    return firefox.execute_script(
        "return [...document.querySelectorAll('.answers [aria-pressed=true]')].map((e) => e.firstChild.data)"
    )


def test_reading_and_labelling(tmp_path, firefox):
    run, other = to_label(tmp_path / "run"), to_label(tmp_path / "other")
    with viewing(tmp_path) as viewer:
        firefox.navigate(viewer.page("run", "traces?id=t2"))
        assert "Answer 2." in firefox.find_element("css selector", ".transcript").text
        assert label(firefox, viewer.page("run", "review"), "ann", "nnever asked") == ["no"]
        assert [one.note for one in said(run).values() if one.note] == ["never asked"]
        assert label(firefox, viewer.page("run", "review"), "bo", "yx") == ["yes", "n/a"]
        assert label(firefox, viewer.page("other", "review"), "ann", "u") == ["unsure"]
        eventually(lambda: list(answers_of(other, "ann").values()) == ["unsure"])
        viewer.process.kill()
    with viewing(tmp_path) as viewer:
        assert label(firefox, viewer.page("run", "review"), "ann", "") == ["no"]
        firefox.navigate(f"http://127.0.0.1:{viewer.port}/run?run=run")
        assert "Open the whole address" in firefox.find_element("css selector", "body").text
    assert sorted(answers_of(run, "bo").values()) == ["na", "yes"]
    jk.export_review(other, tmp_path / "ann.html")
    label(firefox, (tmp_path / "ann.html").as_uri(), "cy", "y")
    assert label(firefox, (tmp_path / "ann.html").as_uri(), "cy", "") == ["yes"]
