"""The real `judgekit view`, and runs for it."""

import json
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from urllib.parse import urlencode

from judgekit.model.label import newest
from judgekit.model.trace import Step, ToolCall
from judgekit.model.verdict import Verdict, Vote
from tests.support.reviewing import chat, refresh
from tests.support.stored_runs import question, store_run, stored_labels

CRITERIA = {"polite": question(), "lies": question(pass_if="no")}
POLICY = Step("message", "system", "# Policy\n" + "".join(f"Rule {n}.\n" for n in range(80)))
WITH_DEFAULT_PORT = (
    "import runpy, judgekit.cli.view as view; view.DEFAULT_PORT = {}; runpy.run_module('judgekit', run_name='__main__')"
)


class Viewer:
    def __init__(self, folder, *options, default_port=None):
        """It keeps off the real default port, where a viewer of the developer's own may be."""
        start = ["-m", "judgekit", "view", "--port", "0"]
        if default_port:
            start = ["-c", WITH_DEFAULT_PORT.format(default_port), "view"]
        command = [sys.executable, *start, str(folder), "--no-browser", *map(str, options)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()
        self.port = int(self.url.split(":")[2].split("/")[0])

    def page(self, run="run", view=""):
        return f"{self.url}run?{urlencode({'run': run})}#{view}"

    def request(self, url, body=None, **headers):
        """The status and the text."""
        headers = {"Content-Type": "application/json"} | {name.replace("_", "-"): v for name, v in headers.items()}
        asked = urllib.request.Request(
            url, body if body is None or isinstance(body, bytes) else json.dumps(body).encode(), headers
        )
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asked) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def api(self, what, body=None, **query):
        status, text = self.request(f"{self.url}api/{what}?{urlencode({'run': 'run'} | query)}", body)
        assert status == 200, text
        return json.loads(text)


@contextmanager
def viewing(folder, *options, default_port=None):
    viewer = Viewer(folder, *options, default_port=default_port)
    try:
        yield viewer
    finally:
        viewer.process.send_signal(signal.SIGTERM)
        assert "Traceback" not in viewer.process.communicate(timeout=60)[1]


def to_label(path, traces=4, criteria=CRITERIA):
    """Long traces, on which the judge passes every question."""
    steps = [POLICY, *(Step("tool_call", tool=ToolCall("look_up", {"order": n}, '{"paid": 40}')) for n in range(25))]
    made = [chat(f"t{n}", f"Answer {n}.", steps) for n in range(traces)]
    verdicts = {
        name: Verdict("pass", "judge", "The secret reason.", 3, "look_up", (Vote("judge-x", "ab", about.pass_if),))
        for name, about in criteria.items()
    }
    run = store_run(
        path, criteria, [{"id": t.run_id, "content_hash": t.content_hash} | verdicts for t in made], traces=made
    )
    refresh(run)
    return run


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def said(run):
    """Everyone's latest word, by name, trace and criterion."""
    return {(label.annotator, label.id, label.criterion): label for label in newest(stored_labels(run)).values()}


def answers_of(run, name):
    return {key[1:]: label.answer for key, label in said(run).items() if key[0] == name and label.answer != "cleared"}
