"""What the viewer answers at each address."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache
from http import HTTPStatus
from pathlib import Path
from threading import Thread
from typing import Annotated, Any
from urllib.parse import urlencode

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route

from judgekit.decisions.pairing import match_tasks
from judgekit.decisions.wording import BASIS, COVERS, points
from judgekit.errors import InputError
from judgekit.labels.files import time_of
from judgekit.model.grade import CriterionInfo
from judgekit.model.label import GOLD, Label, newest, parse_answer, parse_tags, reviewer_name, timestamp
from judgekit.model.rows import row_cell
from judgekit.model.run_files import PREVIOUS
from judgekit.reports.document import asset, document
from judgekit.reports.excerpts import excerpt_of
from judgekit.reports.page import RUN_SCRIPTS, run_styles
from judgekit.reports.worklist import Labelling, in_words
from judgekit.utils.files import StrPath
from judgekit.viewer.catalog import Filters, search, tasks_asked, trials
from judgekit.viewer.guard import Guard
from judgekit.viewer.open_run import OpenRun, RunVersion
from judgekit.viewer.run_index import NotFound, RunIndex

MAX_TRACE_BYTES = 20_000_000
MAX_BODY_BYTES = 100_000

Query = Mapping[str, str]
_FIELDS = {"label": "answer", "note": "note", "step": "step", "tags": "tags"}
"""What a reviewer can change in an answer, and its name in a label."""
_Name = Annotated[str, Meta(max_length=100)]


class Answer(Struct, kw_only=True):
    """One row, as the labelling screen holds it and as a downloaded file has it."""

    row: Annotated[str, Meta(pattern="^r_[0-9a-f]{30,51}$")]
    trace_id: str
    criterion: str
    label: str
    annotator: _Name
    note: str = ""
    step: Annotated[int, Meta(ge=0, le=10**9)] | None = None
    tags: str = ""
    settled_by: _Name = ""
    time: str = ""
    """When it was given, which may be long before it is sent."""
    sample: Annotated[str, Meta(pattern="^(-[0-9a-f]{8})?$")] = ""
    changed: tuple[str, ...] = tuple(_FIELDS)


class Site:
    def __init__(self, index: RunIndex, policy: StrPath | None) -> None:
        self._index, self._policy = index, policy
        self._decisions = lru_cache(maxsize=16)(self._decide)
        self._trends = lru_cache(maxsize=4)(self._draw_trends)

    def app(self, token: str) -> Guard:
        pages = {"/": self._home, "/runs": self._runs, "/run": self._run_page, "/trends": self._trends_page}
        asked = (self.status, self.traces, self.trace, self.claim, self.pair, self.work, self.gate, self.harness)
        routes = [Route(path, _endpoint(page)) for path, page in pages.items()]
        routes += [Route(f"/api/{answer.__name__}", _endpoint(answer)) for answer in asked]
        routes.append(Route("/api/answer", self._receive, methods=["POST"]))
        return Guard(Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=_REFUSALS), token)

    def _run(self, query: Query, key: str = "run") -> OpenRun:
        return self._index[query.get(key, "")]

    def _home(self, query: Query) -> Response:
        only = self._index.only
        return RedirectResponse(f"run?{urlencode({'run': only})}") if only else self._runs(query)

    def _runs(self, _: Query) -> Response:
        def described(name: str) -> dict[str, Any]:
            try:
                overview = self._index[name].overview
            except InputError as error:
                return {"name": name, "problem": str(error)}
            return {"name": name} | {key: overview[key] for key in ("summary", "words", "created")}

        data = {"folder": self._index.folder.name, "runs": list(map(described, self._index.names()))}
        return _page("Runs", ("elements.js", "runs.js"), data)

    def _run_page(self, query: Query) -> Response:
        run, name = self._run(query), query["run"]
        first = run.results.stored.files.trace(0) if len(run.results.tally) else None
        data = run.overview | {"name": name, "runs": self._index.comparable_with(name)}
        data["is_harness"] = bool(first and "faults" in first.metadata)
        if any(about.judged_by for about in run.results.scoring.criteria.values()):
            Thread(target=_load_fitting, daemon=True).start()
        return _page(name, (*RUN_SCRIPTS, "served.js", "decisions.js", "app.js"), data)

    def _trends_page(self, query: Query) -> Response:
        """Of the runs with one rubric, since the rates of two would not belong on one line."""
        by_rubric = defaultdict(list)
        for run in (self._index[name] for name in self._index.names() if Path(name).name != PREVIOUS):
            manifest = run.run.manifest
            if manifest.scoring.unit.can_fail:
                by_rubric[manifest.provenance.rubric].append(run.version)
        rubric = query.get("rubric") or max(by_rubric, key=lambda name: len(by_rubric[name]), default="")
        by = "day" if query.get("by") == "day" else "week"
        return HTMLResponse(self._trends(by, rubric, tuple(by_rubric), tuple(by_rubric.get(rubric, ()))))

    def _draw_trends(self, by: Any, rubric: str, rubrics: tuple[str, ...], runs: tuple[RunVersion, ...]) -> bytes:
        from judgekit.decisions.monitor import monitor
        from judgekit.decisions.trends import trends_page

        choices = [(rubric, "day", "By day"), (rubric, "week", "By week")]
        choices += [(other, by, f"Runs of {other}") for other in rubrics if other != rubric]
        links = {f"trends?{urlencode({'rubric': name, 'by': period})}": title for name, period, title in choices}
        result = monitor([run.path for run in runs], by=by)
        result.notes.insert(0, f"These are the runs of the rubric {rubric}.")
        return trends_page(result, {"runs": "← Runs"} | links)

    def status(self, query: Query) -> object:
        """Tells a page whether its figures are still the run's."""
        return {"version": self._run(query).version.version}

    def traces(self, query: Query) -> object:
        return search(self._run(query).results, msgspec.convert(dict(query), Filters, strict=False))

    def trace(self, query: Query) -> object:
        run, blind = self._run(query), "blind" in query
        results, ids = run.results, [query.get("id", "")]
        # A reviewer sees no verdict, and so need not wait for a fit.
        grade = next(results.stored.grades(ids) if blind else results.grades(ids), None)
        if not grade:
            return None
        if reader := reviewer_name(query.get("reader", "")):
            run.hold(reader, grade.id)
        return msgspec.Raw(excerpt_of(grade, next(results.traces(ids), None), MAX_TRACE_BYTES, blind, to_compare=True))

    def claim(self, query: Query) -> object:
        return self._run(query).claim(reviewer_name(query.get("reader", "")), query.get("id", ""))

    def pair(self, query: Query) -> object:
        """The trials of one task in this run and in another, from one of our traces or from one of their tasks."""
        ours, theirs = (self._run(query, key).results for key in ("run", "other"))
        is_one_run = ours.path == theirs.path
        in_theirs = {} if is_one_run else match_tasks(tasks_asked(theirs), tasks_asked(ours)).in_base
        if grade := next(ours.stored.grades([query.get("id", "")]), None):
            their_task = grade.task_id if is_one_run else in_theirs.get(grade.task_id)
            return {"ours": trials(ours, grade.task_id), "theirs": trials(theirs, their_task)}
        task = next((own for own, other in in_theirs.items() if other == query.get("task")), None)
        return {"ours": trials(ours, task), "theirs": trials(theirs, query.get("task"))}

    def work(self, query: Query) -> object:
        """The worklist, with the asker's own answers and nobody else's unless they are settling disputes."""
        run, settling = self._run(query), "settling" in query
        results = run.results
        labelling, labels = Labelling(results), newest(results.stored.labels).values()
        reader, criteria = reviewer_name(query.get("name", "")), results.scoring.criteria
        author = GOLD if settling else reader
        own = [
            _answer_of(label, criteria[label.criterion])
            for label in labels
            if label.annotator == author and label.criterion in criteria
        ]
        disputes = labelling.disputes() if settling else []
        taken = run.held_by_others(reader)
        return {"work": labelling.worklist(queue_only=False), "disputes": disputes, "answers": own, "taken": taken}

    def gate(self, query: Query) -> object:
        base = self._run(query, "base").version if query.get("base") else None
        return self._decisions(self._run(query).version, base)

    def _decide(self, run: RunVersion, base: RunVersion | None) -> object:
        from judgekit.decisions import gate_text
        from judgekit.decisions.gate import gate

        result = gate(run.path, base.path if base else None, self._policy)
        words: dict[str, object] = {"covers": "" if result.fixed_suite else COVERS}
        words["closing"] = list(filter(None, [gate_text.could_miss(result), *gate_text.to_label(result)]))
        if found := result.comparison:
            said = {name: points(c.difference) if c.difference else "undecided" for name, c in found.criteria.items()}
            whole = points(found.difference) if found.difference else "No task is decided in both runs"
            words |= {"difference": whole, "criteria": said, "basis": BASIS[found.basis]}
        return {"gate": result, "words": words}

    def harness(self, query: Query) -> object:
        from judgekit.harness.summary import summarize_harness
        from judgekit.harness.terminal import figure_tables

        summary = summarize_harness(self._run(query).run)
        return {"summary": summary, "tables": figure_tables(summary)}

    async def _receive(self, request: Request) -> Response:
        if request.headers.get("content-type") != "application/json":
            return PlainTextResponse("An answer is sent as application/json.", 415)
        body = b""
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                return PlainTextResponse(f"An answer and its note may have {MAX_BODY_BYTES:,} bytes. Shorten it.", 413)
        given = msgspec.json.decode(body, type=Answer)
        label, unchanged = _label_of(given), [field for name, field in _FIELDS.items() if name not in given.changed]
        applies = await run_in_threadpool(lambda: self._run(request.query_params).save(label, unchanged))
        return _json({"applies": applies})


def _load_fitting() -> None:
    """scikit-learn takes a second to load, which the first figures after an answer should not wait for."""
    import judgekit.metrics.confidence  # noqa: F401


def _answer_of(label: Label, about: CriterionInfo) -> Answer:
    cleared = label.answer == "cleared"
    return Answer(
        row=label.row,
        trace_id=label.id,
        criterion=label.criterion,
        label=label.answer if cleared else in_words(label.result(about.pass_if), about.passing),
        annotator=label.annotator,
        note=label.note,
        step=label.step,
        tags=", ".join(label.tags),
        settled_by=label.settled_by,
        time=label.time,
        sample=row_cell("", label.sample),
    )


def _label_of(given: Answer) -> Label:
    answer = parse_answer(given.label)
    name, settled_by = reviewer_name(given.annotator), reviewer_name(given.settled_by)
    if not answer:
        raise InputError(f"{given.label[:40]!r} is not an answer.")
    if not name or (name == GOLD) != bool(settled_by):
        raise InputError(f"An answer needs its author's name, and `{GOLD}` is kept for settling disagreements.")
    time = time_of(given.time)
    if time is None:
        raise InputError(f"{given.time[:40]!r} is no time, or yet to come. Check this computer's clock.")
    label = Label(given.trace_id, given.criterion, answer, name, given.note, given.row, given.sample.removeprefix("-"))
    return replace(label, time=time or timestamp(), step=given.step, tags=parse_tags(given.tags), settled_by=settled_by)


def _page(title: str, names: tuple[str, ...], data: object) -> Response:
    folder = Path(__file__).with_name("assets")
    scripts = [(folder / name).read_text("utf-8") if (folder / name).exists() else asset(name) for name in names]
    styles = run_styles()
    return HTMLResponse(
        document(f"{title} · judgekit", asset("report.html"), styles=styles, scripts=scripts, data=data, served=True)
    )


def _json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


def _endpoint(answer: Callable[[Query], object]) -> Callable[[Request], Awaitable[Response]]:
    async def respond(request: Request) -> Response:
        result = await run_in_threadpool(answer, request.query_params)
        return result if isinstance(result, Response) else _json(result)

    return respond


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, NotFound):
        return PlainTextResponse(str(error), HTTPStatus.NOT_FOUND)
    if isinstance(error, OSError):
        return PlainTextResponse(str(error), HTTPStatus.INSUFFICIENT_STORAGE)
    return PlainTextResponse(str(error), HTTPStatus.BAD_REQUEST)


_REFUSALS: dict[Any, Any] = dict.fromkeys((InputError, msgspec.DecodeError, UnicodeError, OSError), _refuse)
