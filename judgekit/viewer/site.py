"""What the viewer answers at each address."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache
from pathlib import Path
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
from judgekit.plumbing.files import StrPath
from judgekit.records.label import GOLD, Label, parse_answer, parse_tags, reviewer_name
from judgekit.records.run_files import PREVIOUS
from judgekit.reports.document import asset, document
from judgekit.reports.excerpts import excerpt_of
from judgekit.reports.page import RUN_SCRIPTS, STYLES
from judgekit.reports.worklist import in_words
from judgekit.runs.answers import saved_answers
from judgekit.viewer.catalog import Filters
from judgekit.viewer.guard import Guard
from judgekit.viewer.shelf import NotFound, OpenRun, Shelf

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
    changed: tuple[str, ...] = tuple(_FIELDS)


class Site:
    def __init__(self, shelf: Shelf, policy: StrPath | None) -> None:
        self._shelf, self._policy = shelf, policy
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
        return self._shelf[query.get(key, "")]

    def _home(self, query: Query) -> Response:
        only = self._shelf.only
        return RedirectResponse(f"run?{urlencode({'run': only})}") if only else self._runs(query)

    def _runs(self, _: Query) -> Response:
        def described(name: str) -> dict[str, Any]:
            try:
                overview = self._shelf[name].state.overview
            except InputError as error:
                return {"name": name, "problem": str(error)}
            return {"name": name} | {key: overview[key] for key in ("summary", "words", "created")}

        data = {"folder": self._shelf.folder.name, "runs": list(map(described, self._shelf.names()))}
        return _page("Runs", ("elements.js", "runs.js"), data)

    def _run_page(self, query: Query) -> Response:
        state, name = self._run(query).state, query["run"]
        played = state.catalog.search(Filters()).items[:1]
        first = state.catalog.trace(played[0].id) if played else None
        data = state.overview | {"name": name, "version": state.version, "runs": self._shelf.comparable_with(name)}
        data["is_harness"] = bool(first and "faults" in first.metadata)
        _ = state.preparing
        return _page(name, (*RUN_SCRIPTS, "served.js", "decisions.js", "app.js"), data)

    def _trends_page(self, query: Query) -> Response:
        """Of the runs with one rubric, since the rates of two would not belong on one line."""
        by_rubric = defaultdict(list)
        for run in (self._shelf[name] for name in self._shelf.names() if Path(name).name != PREVIOUS):
            if (manifest := run.state.manifest).scoring.unit.can_fail:
                by_rubric[manifest.provenance.rubric].append((run.run.path, run.state.version))
        rubric = query.get("rubric") or max(by_rubric, key=lambda name: len(by_rubric[name]), default="")
        by = "day" if query.get("by") == "day" else "week"
        return HTMLResponse(self._trends(by, rubric, tuple(by_rubric), tuple(by_rubric.get(rubric, ()))))

    def _draw_trends(self, by: Any, rubric: str, rubrics: tuple[str, ...], runs: tuple[tuple[Path, str], ...]) -> bytes:
        from judgekit.decisions.monitor import monitor
        from judgekit.decisions.trends import trends_page

        choices = [(rubric, "day", "By day"), (rubric, "week", "By week")]
        choices += [(other, by, f"Runs of {other}") for other in rubrics if other != rubric]
        links = {f"trends?{urlencode({'rubric': name, 'by': period})}": title for name, period, title in choices}
        result = monitor([path for path, _ in runs], by=by)
        result.notes.insert(0, f"These are the runs of the rubric {rubric}.")
        return trends_page(result, {"runs": "← Runs"} | links)

    def status(self, query: Query) -> object:
        """Whether the page's figures are still the run's, and how many answers are not in them yet."""
        run = self._run(query)
        waiting = len(saved_answers(run.run.path))
        return {"version": run.state.version, "waiting": waiting, "problem": run.applier.problem}

    def traces(self, query: Query) -> object:
        state = self._run(query).state
        _ = state.preparing
        return state.catalog.search(msgspec.convert(dict(query), Filters, strict=False))

    def trace(self, query: Query) -> object:
        catalog = self._run(query).state.catalog
        if not (grade := catalog.grade(query.get("id", ""))):
            return None
        if reader := reviewer_name(query.get("reader", "")):
            self._run(query).hold(reader, grade.id)
        return msgspec.Raw(excerpt_of(grade, catalog.trace(grade.id), MAX_TRACE_BYTES, "blind" in query, True))

    def claim(self, query: Query) -> object:
        return self._run(query).claim(reviewer_name(query.get("reader", "")), query.get("id", ""))

    def pair(self, query: Query) -> object:
        """The trials of one task in this run and in another, from one of our traces or from one of their tasks."""
        ours, theirs = (self._run(query, key).state.catalog for key in ("run", "other"))
        in_theirs = {} if ours is theirs else match_tasks(theirs.asked(), ours.asked()).in_base
        if grade := ours.grade(query.get("id", "")):
            tasks = grade.task_id, grade.task_id if ours is theirs else in_theirs.get(grade.task_id)
            return {"ours": ours.trials(tasks[0]), "theirs": theirs.trials(tasks[1])}
        task = next((own for own, other in in_theirs.items() if other == query.get("task")), None)
        return {"ours": ours.trials(task), "theirs": theirs.trials(query.get("task"))}

    def work(self, query: Query) -> object:
        """The worklist, with the asker's own answers and nobody else's unless they are settling disputes."""
        run, settling = self._run(query), "settling" in query
        labelling, labels = run.labelling()
        name, criteria = GOLD if settling else reviewer_name(query.get("name", "")), run.state.manifest.scoring.criteria
        own = [
            Answer(
                row=label.row,
                trace_id=label.id,
                criterion=label.criterion,
                label=label.answer
                if label.answer == "cleared"
                else in_words(label.status(about.pass_if), about.passing),
                annotator=label.annotator,
                note=label.note,
                step=label.step,
                tags=", ".join(label.tags),
                settled_by=label.settled_by,
                time=label.time,
            )
            for label in labels
            if label.annotator == name and (about := criteria.get(label.criterion))
        ]
        disputes = labelling.disputes() if settling else []
        taken = run.held_by_others(reviewer_name(query.get("name", "")))
        return {"work": labelling.worklist(queue_only=False), "disputes": disputes, "answers": own, "taken": taken}

    def gate(self, query: Query) -> object:
        sides = [self._run(query, key) for key in ("run", "base") if query.get(key)]
        return self._decisions(*((side.run.path, side.state.version) for side in sides))

    def _decide(self, *runs: tuple[Path, str]) -> object:
        from judgekit.decisions.gate import gate

        result = gate(runs[0][0], runs[1][0] if runs[1:] else None, self._policy)
        words: dict[str, object] = {"covers": COVERS}
        if found := result.comparison:
            said = {name: points(c.difference) if c.difference else "undecided" for name, c in found.criteria.items()}
            whole = points(found.difference) if found.difference else "No task is decided in both runs"
            words |= {"difference": whole, "criteria": said, "basis": BASIS[found.basis]}
        return {"gate": result, "words": words}

    def harness(self, query: Query) -> object:
        from judgekit.bench.summary import summarize_harness
        from judgekit.bench.terminal import figure_tables

        summary = summarize_harness(self._run(query).run)
        return {"summary": summary, "tables": figure_tables(summary)}

    async def _receive(self, request: Request) -> Response:
        if request.headers.get("content-type") != "application/json":
            return PlainTextResponse("An answer is sent as application/json.", 415)
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > MAX_BODY_BYTES:
                return PlainTextResponse(f"An answer and its note may have {MAX_BODY_BYTES:,} bytes. Shorten it.", 413)
        given = msgspec.json.decode(body, type=Answer)
        label, unchanged = _label_of(given), [field for name, field in _FIELDS.items() if name not in given.changed]
        applies = await run_in_threadpool(lambda: self._run(request.query_params).save(label, unchanged))
        return _json({"applies": applies})


def _label_of(given: Answer) -> Label:
    answer, name, settled_by = (
        parse_answer(given.label),
        reviewer_name(given.annotator),
        reviewer_name(given.settled_by),
    )
    if not answer:
        raise InputError(f"{given.label[:40]!r} is not an answer.")
    if not name or (name == GOLD) != bool(settled_by):
        raise InputError(f"An answer needs its author's name, and `{GOLD}` is kept for settling disagreements.")
    label = Label(given.trace_id, given.criterion, answer, name, given.note, row=given.row)
    return replace(label, step=given.step, tags=parse_tags(given.tags), settled_by=settled_by)


def _page(title: str, names: tuple[str, ...], data: object) -> Response:
    folder = Path(__file__).with_name("assets")
    scripts = [(folder / name).read_text("utf-8") if (folder / name).exists() else asset(name) for name in names]
    styles = "".join(map(asset, STYLES))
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
    return PlainTextResponse(
        str(error), 404 if isinstance(error, NotFound) else 507 if isinstance(error, OSError) else 400
    )


_REFUSALS: dict[Any, Any] = dict.fromkeys((InputError, msgspec.DecodeError, UnicodeError, OSError), _refuse)
