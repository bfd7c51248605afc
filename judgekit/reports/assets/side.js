// Two trials of a task, or one task in two runs, side by side from the step where they part.

/** The steps of each trace at the first move that differs, by one of a move's digests. Undefined for one that has ended. */
function parting(pair, digest) {
  const [a, b] = pair.map((trace) => (trace.moves ?? []).filter((move) => move[digest] != null));
  const place = (a.length > b.length ? a : b).findIndex((_, n) => a[n]?.[digest] !== b[n]?.[digest]);
  return place < 0 ? null : [a[place]?.[0], b[place]?.[0]];
}

async function sideView(query) {
  const asked = Object.fromEntries(query);
  const { ours, theirs } = await source.pair(asked);
  const left = ours.find(({ id }) => id === asked.id) ?? ours.find(({ outcome }) => outcome === "fail") ?? ours[0];
  const others = theirs.filter(({ id }) => asked.other || id !== left?.id);
  const right =
    others.find(({ id }) => id === asked.with) ?? others.find(({ outcome }) => outcome !== left?.outcome) ?? others[0];
  const go = (changes) => (location.hash = link("side", { ...asked, id: left?.id ?? "", ...changes }));
  const elsewhere = (report.runs ?? []).filter((name) => name !== report.name).map((name) => [name, name]);
  const header = h(
    "header.stack",
    h("h1", "Side by side"),
    elsewhere.length &&
      h(
        ".row",
        dropdown("Against", [["", "Another trial in this run"], ...elsewhere], asked.other, (other) =>
          go({ other, with: "" }),
        ),
      ),
  );
  if (!left || !right) {
    const lack = left
      ? `${asked.other || "This run"} has no other trace of this task${source.partial ? " on this page" : ""}.`
      : "That trace is not here.";
    return h(".stack", header, h("p.card", { role: "alert" }, lack));
  }
  const pair = await Promise.all([source.trace(left.id), source.trace(right.id, asked.other)]);
  if (pair.some((trace) => !stepsOf(trace).length))
    return h(".stack", header, h("p.card", { role: "alert" }, "One of the two has no stored transcript to compare."));
  const [parts, callsPart] = [parting(pair, 1), parting(pair, 2)];
  const columns = pair.map((trace, side) => {
    const steps = stepsOf(trace);
    const from = parts?.[side] ?? Infinity;
    const cites = (step) => [
      ...[
        [parts, "they part here"],
        [callsPart, "their calls part here"],
      ]
        .filter(([at]) => at?.[side] === step)
        .map(([, title]) => ({ tone: "accent", title })),
      ...Object.entries(trace.verdicts)
        .map(([name, verdict]) => evidenceOf(name, verdict).own)
        .filter((cite) => cite.status === "fail" && cite.step === step),
    ];
    const rows = (some) => some.map((step) => stepRow(step, cites(step[0]), trace.images));
    const same = steps.filter(([step]) => step < from);
    const options = (side ? others : ours).map((one) => [one.id, `${one.id} (${words.outcomes[one.outcome]})`]);
    return h(
      "section",
      { "aria-label": side ? "The other trace" : "This trace" },
      h("h2.row", (side && asked.other) || report.name || trace.id, outcomeBadge(trace)),
      dropdown(side ? "The other trace" : "This trace", options, trace.id, (id) => go(side ? { with: id } : { id })),
      same.length && h("details", h("summary", `${count(same.length, "step")} in common`), rows(same)),
      rows(steps.slice(same.length)),
    );
  });
  const at = (steps) =>
    steps
      .map((step) => (step == null ? "the end" : `step ${step}`))
      .filter((text, n, all) => !n || text !== all[0])
      .join(" and ");
  const toCalls = () =>
    columns
      .toReversed()
      .forEach((column, n) => column.querySelector(`[data-step="${callsPart[1 - n]}"]`)?.scrollIntoView());
  return h(
    ".stack",
    header,
    h(
      "p.notice.accent",
      parts ? `They part at ${at(parts)}. ` : "Their messages and calls are the same.",
      parts &&
        (callsPart
          ? h("button.link", { onclick: toCalls }, `Their tool calls part at ${at(callsPart)}.`)
          : "Their tool calls are the same."),
    ),
    h(".sides.card", columns),
  );
}
