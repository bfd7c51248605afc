// The views that need the server: a comparison with the gate's reasons, and a harness benchmark's figures.

const VIEWS_OF_HOST = [
  !report.pairwise && ["compare", ["Compare and gate", compareView]],
  report.is_harness && ["harness", ["Harness", harnessView]],
].filter(Boolean);

const DECISION_TONES = {
  release: "pass",
  pass: "pass",
  better: "pass",
  block: "fail",
  worse: "fail",
  not_measured: "na",
};
const decisionBadge = (word) => badge(DECISION_TONES[word] ?? "open", spaced(word));

async function compareView(query) {
  const base = query.get("base") || null;
  const others = report.runs.filter((name) => name !== report.name).map((name) => [name, name]);
  const choose = dropdown(
    "Baseline",
    [["", "No baseline"], ...others],
    base,
    (chosen) => (location.hash = link("compare", { base: chosen })),
  );
  const header = h(
    "header.stack",
    h("h1", "Compare and gate"),
    h(".row", others.length ? choose : h("p.muted", "To compare runs, view the folder that holds them.")),
  );
  const decided = await call("gate", { base }).catch((error) => error);
  if (decided instanceof Error) return h(".stack", header, h("p.notice.fail", { role: "alert" }, decided.message));
  const { gate, words: said } = decided;
  const parts = Object.entries({ overall: gate.overall, ...gate.parts }).map(([name, part]) =>
    h(
      ".verdict.wide",
      h("div", h("b", spaced(name)), decisionBadge(part.status)),
      h(
        "div",
        part.reasons.map((reason) => h("p", reason)),
      ),
    ),
  );
  const closing = said.closing.map((line) => h("p", line));
  return h(
    ".stack",
    header,
    gate.comparison && comparisonCard(gate.comparison, said, base),
    card(h("span.row", "Release decision", decisionBadge(gate.decision)), said.covers, [...parts, ...closing]),
  );
}

function comparisonCard(comparison, said, base) {
  const rate = (share) => (share == null ? "–" : percent(share));
  const rows = Object.entries(comparison.criteria).map(([name, change]) => [
    h("a.link", { href: link("traces", { criterion: name, status: "fail" }) }, name),
    rate(change.base),
    rate(change.new),
    said.criteria[name],
    decisionBadge(change.verdict),
  ]);
  const tasks = (title, ids) =>
    ids.length &&
    h(
      "div",
      h("h3", `${title}: ${count(ids.length, "task")}`),
      h(
        ".row",
        ids.slice(0, 200).map((task) => h("a.link", { href: link("side", { task, other: base }) }, task)),
        ids.length > 200 && "…",
      ),
    );
  const settings = Object.entries(comparison.configuration).map(([name, { base: before, new: after }]) => [
    name,
    `${before.join(", ") || "not set"} → ${after.join(", ") || "not set"}`,
  ]);
  return card(
    h("span.row", `${report.name} against ${base}`, decisionBadge(comparison.verdict)),
    `${rate(comparison.base)} → ${rate(comparison.new)} over ${count(comparison.tasks, "paired task")}: ${said.basis}.`,
    h(
      ".stack",
      h("p.figure", said.difference),
      table("", ["criterion", "#base", "#new", "#difference", "verdict"], rows),
      tasks("Newly failing", comparison.newly_failing),
      tasks("Newly fixed", comparison.newly_fixed),
      settings.length && h("div", h("h3", "What changed"), terms(settings)),
      comparison.warnings.map((warning) => h("p.notice.open", warning)),
    ),
  );
}

async function harnessView() {
  const { summary: harness, tables } = await call("harness");
  const [levels, faults] = tables.map(
    ([titles, ...rows]) =>
      rows.length &&
      table(
        "",
        titles.map((title, n) => (n ? `#${title}` : title || "figure")),
        rows,
      ),
  );
  const flaws = harness.flaws.map((flaw) =>
    h(
      "a",
      { href: link("traces", { id: flaw.trace, about: flaw.criterion }) },
      h(".row.apart", h("b", flaw.scenario), h("small", `${flaw.failed} of ${count(flaw.trials, "trial")}`)),
      h("p", flaw.expects),
      h("p.muted", flaw.reason),
    ),
  );
  const ended = Object.entries(harness.stop_reasons).map(([reason, trials]) => `${number(trials)} ${reason}`);
  const flaky = harness.stability.flaky.length && `Flaky: ${harness.stability.flaky.join(", ")}`;
  return h(
    ".stack",
    h("header", h("h1", `Harness ${harness.name}`), h("p.muted", dotted(`Ended: ${ended.join(", ")}`, flaky))),
    h(".grid", card("By level", null, levels), faults && card("By fault", null, faults)),
    flaws.length &&
      card(
        "Failed scenarios",
        "The simplest first, since one flaw there often explains the rest.",
        h(".failures", flaws),
      ),
  );
}
