import json
import re

from judgekit.model.grade import Facts
from judgekit.model.trace import Step, ToolCall, Trace
from judgekit.model.verdict import Verdict
from judgekit.reports import excerpts, page, write_report
from judgekit.store.manifest import QueueRow
from tests.support.stored_runs import check, question, revising, store_run


def data_of(run):
    html = write_report(run).read_text("utf-8")
    return json.loads(re.search(r'id="data">(.*?)</script>', html)[1])


def said(text):
    return Step("message", "assistant", text)


def test_a_large_run_embeds_the_queue_and_rare_failures(tmp_path):
    rows = [{"common": "fail", "rare": "pass"}] * 2000 + [{"common": "pass", "rare": "pass"}] * 2000
    rows += [{"common": "pass", "rare": "fail"}] * 20
    run = store_run(tmp_path, {"common": check(), "rare": question()}, rows)
    with revising(run) as draft:
        draft.queue.rows = [QueueRow("r1", "t3999", "rare")]
    ids = {trace["id"] for trace in data_of(run)["traces"]}
    assert len(ids) == excerpts.MAX_TRACES
    assert ids >= {"t3999", *(f"t{n}" for n in range(4000, 4020))}


def test_the_size_limit_holds_for_text_that_grows_when_escaped(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MAX_DATA_BYTES", 500_000)
    traces = [Trace(f"t{n}", [said("<北" * 2000) for _ in range(10)]) for n in range(50)]
    run = store_run(tmp_path, {"ok": check()}, [{"ok": Verdict.of(False, "<" * 50_000)}] * 50, traces=traces)
    assert len(data_of(run)["traces"]) == 50
    bare = write_report(store_run(tmp_path / "bare", {"ok": check()}, [{"ok": "pass"}])).stat().st_size
    assert write_report(run).stat().st_size < bare + 500_000


def test_a_huge_trace_is_cut_around_its_evidence(tmp_path):
    steps = [said(f"line {n}") for n in range(20_000)]
    steps[9_999] = Step("tool_call", tool=ToolCall("read", {}, "x" * 5_000_000 + "the needle" + "y" * 5_000_000))
    rows = [{"ok": Verdict("fail", "judge", "found it", 10_000, "the needle")}]
    run = store_run(tmp_path, {"ok": question()}, rows, traces=[Trace("t0", steps)])
    (trace,) = data_of(run)["traces"]
    assert [step[0] for step in trace["evidence"].values() if "the needle" in (step[3] or "")] == [10_000]
    assert write_report(run).stat().st_size < excerpts.MAX_TRACE_BYTES + 100_000


def test_what_a_blind_reviewer_reads_does_not_depend_on_the_verdict(tmp_path):
    trace = Trace("t0", [said(f"{'x' * 400} needle {n} {'y' * 400}") for n in range(3000)])
    verdicts = [Verdict("fail", "judge", "found it", step, f"needle {step - 1}") for step in (2, 1500)]
    runs = [store_run(tmp_path / str(v.step), {"ok": question()}, [{"ok": v}], traces=[trace]) for v in verdicts]
    early, late = (data_of(run)["traces"][0] for run in runs)
    assert early["steps"] == late["steps"]
    assert early["evidence"] != late["evidence"]


def test_slices_leave_out_fields_that_are_constant_or_unique(tmp_path):
    def row(n):
        metadata = {"region": "eu", "ticket": n, "vip": n < 20}
        return {"ok": "pass" if n % 4 else "fail", "facts": Facts(f"m{n % 2}", tags=["a"] * (n < 8), metadata=metadata)}

    data = data_of(store_run(tmp_path, {"ok": check()}, map(row, range(100))))
    rates = {field: {s["value"]: s["raw"]["rate"] for s in slices} for field, slices in data["slices"].items()}
    assert rates == {"model": {"m0": 0.5, "m1": 1}, "vip": {"False": 0.75, "True": 0.75}, "tag": {"a": 0.75}}
    assert "ticket" in data["words"]["unsliced"]
