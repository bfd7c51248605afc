// The first view: the headline, the scorecard, each criterion, and what the numbers cannot show.

const criteria = new Map(Object.entries(summary.criteria));
const sideTitles = () => ["A", "B"].map((side, n) => (report.sides[n] ? `${side}: ${report.sides[n]}` : `Run ${side}`));

const QUANTITIES = {
  cost_usd: ["Cost", dollars],
  wall_time_s: ["Latency", seconds],
  steps: ["Steps", number],
  tokens: ["Tokens", (tokens) => number(Math.round(tokens))],
};

function overviewView() {
  const date = new Date(report.created).toLocaleDateString("en-GB", { dateStyle: "long" });
  const judges = summary.provenance.judges.join(", ");
  return h(
    ".stack",
    h(
      "header",
      h("h1", report.name ?? (report.sources || "Report")),
      h(
        "p.muted",
        dotted(words.size, `${summary.provenance.rubric} rubric`, judges ? `judged by ${judges}` : "no judge", date),
      ),
    ),
    words.trouble.map((line) => h("p.notice.fail", line)),
    words.held_out && h("p.notice.accent", words.held_out),
    h(
      "section.card.stack",
      { "aria-label": "The result" },
      words.conclusion && h("div", h("p.figure", words.conclusion), h("p", sideTitles().join(" · "))),
      h("p", words.meaning),
      h(".headline", passRate(), commonestFaults(), judgeStanding()),
    ),
    words.explained.map(kindsOfFailure),
    failureModes(),
    criteriaTable(),
    !report.pairwise && scorecard(),
    h(".grid", h(".stack", worstFailures(), provenance()), h(".stack", blindSpots(), trials(), operations())),
  );
}

const statistic = (title, figure, ...more) => h("div", h("h2.label", title), figure && h("p.figure", figure), more);

function passRate() {
  if (words.settled) {
    const [share, found, rest] = words.settled;
    return statistic("With a fault", share || "none found", h("small", `${found}. ${rest}`), outcomeCounts());
  }
  const { raw } = summary;
  // With every trace labelled there is nothing to correct, and the sampling of tasks is all that is in doubt.
  const complete = summary.corrected && summary.corrected.high - summary.corrected.low < 1e-4;
  const corrected = !(complete && raw) && summary.corrected;
  const [best, covers] = corrected ? [honest(corrected), "the labels drawn"] : [raw, "the sampling of tasks"];
  if (!best) return statistic(words.rate, "none yet", outcomeCounts());
  const open = !corrected && raw.least < raw.most ? " and open outcomes" : "";
  return statistic(
    corrected ? `${words.rate}, corrected by people's labels` : words.rate,
    between(...extent(best)),
    intervalBar(best, "accent"),
    h(
      "small",
      complete && "People have labelled them all. ",
      `95% interval ${interval(best)}, over ${covers}${open}.`,
      corrected && raw && ` As graded, ${between(raw.least, raw.most)}.`,
    ),
    outcomeCounts(),
  );
}

function outcomeCounts() {
  if (words.sample) return h("small", `${words.sample}.`);
  const keys = Object.entries(summary.outcomes).map(([outcome, size]) =>
    h(`a.key.${outcome}`, { href: link("traces", { outcome }) }, `${number(size)} ${words.outcomes[outcome]}`),
  );
  return h("small.row.counts", keys);
}

function commonestFaults() {
  if (report.pairwise) return null;
  const counts = ({ critical, explains, dimension = "outcome" }) =>
    !explains && (critical || summary.dimensions[dimension].mark > 0);
  // A question was put to the sample alone, if there is one.
  const failures = ([name, { fail, raw, about }]) =>
    words.sample && about.kind !== "check" && raw
      ? { name, about, fail: Math.round(raw.n * (1 - raw.most)), of: summary.sampled }
      : { name, about, fail, of: summary.traces };
  const worst = [...criteria]
    .map(failures)
    .filter(({ fail, about }) => fail && counts(about))
    .sort((a, b) => b.fail / b.of - a.fail / a.of);
  const fault = ({ name, about, fail, of }) =>
    h(
      "a.fault",
      { href: link("traces", { criterion: name, status: "fail" }) },
      h(
        ".row.apart",
        h("b", name),
        h("span", `${about.critical ? "critical, " : ""}fails ${number(fail)} of ${number(of)}`),
      ),
      splitBar({ fail, rest: of - fail }),
    );
  return statistic("What fails traces most", !worst.length && "Nothing", worst.slice(0, 3).map(fault));
}

function judgeStanding() {
  const [tone, verdict, reason] = words.standing;
  const next =
    summary.sample_left && h("a.link", { href: "#review" }, `Label ${count(summary.sample_left, words.noun)}`);
  const evidence = tone !== "na" && h("a.link", { href: "#judge" }, "The evidence");
  return statistic(
    "How far the judge can be trusted",
    h(`span.toned.${tone}`, verdict),
    h("small", reason),
    h("small.row.counts", next, evidence),
  );
}

function scorecard() {
  const tiles = Object.entries(summary.dimensions).map(([name, { raw, mark, criteria: names }]) => {
    if (!raw) return h(".tile.empty", h("h3", spaced(name)), "not measured");
    const breached = names.map((id) => criteria.get(id)).some((one) => one.about.critical && one.fail);
    const eased = mark < 1 && badge("na", mark ? `mark ${percent(mark)}` : "advisory");
    // A range that starts at zero only because nothing can pass yet says less than the count of faults.
    const open = raw.least === 0 && raw.most > 0;
    const failed = Math.round((1 - raw.most) * raw.n);
    const figure = open
      ? h("p.figure.muted", failed ? `${number(failed)} fail` : "open")
      : h("p.figure", between(raw.least, raw.most));
    const beside = open ? failed > 0 && `${number(raw.n - failed)} open` : interval(raw);
    return h(
      ".tile",
      h(".row.apart", h("h3", spaced(name)), breached ? badge("fail", "critical failure") : eased),
      h(".row.apart", figure, h("small", dotted(beside, count(raw.n, "trace")))),
      intervalBar(raw, breached ? "fail" : "raw"),
      h("small", names.join(", ")),
    );
  });
  return card(
    "Scorecard",
    `The raw share of traces that pass all the criteria of each dimension. ${words.covers}`,
    h(".tiles", tiles),
  );
}

function criteriaTable() {
  const { idle } = report;
  const rateTitle = report.pairwise ? words.rate : "Share that pass";
  const rows = report.applied.map((name) => {
    const criterion = criteria.get(name);
    const { about, raw, corrected, trust } = criterion;
    const counts = { ...criterion, ...criterion.values };
    const tally = (status, text = number(counts[status])) =>
      counts[status]
        ? h(
            `a.${status}${status === "pass" ? "" : ".toned"}`,
            { href: link("traces", { criterion: name, status }) },
            text,
          )
        : h("span.muted", "0");
    const open = ["unsure", "skipped", "error"].filter((status) => criterion[status]);
    return [
      [
        h(
          ".row",
          h("a", { href: link("traces", { criterion: name }) }, h("b", name)),
          about.critical && badge("fail", "critical"),
          trust && h("a", { href: "#judge" }, judgeBadge(criterion)),
        ),
        h("small", about.text, about.pass_if === "no" && h("b", " A trace passes if the answer is no.")),
        words.scores?.[name] && h("p", h("small", h("b", words.scores[name]))),
      ],
      ...words.results.map((result) => tally(result)),
      open.length
        ? open.map((status) => h("div", tally(status, `${number(criterion[status])} ${status}`)))
        : h("span.muted", "0"),
      [
        h("small.narrow-only", `${rateTitle}${corrected ? ", raw and corrected" : ""}`),
        raw?.rate == null ? h("small", "none decided") : estimate({ rate: raw.rate, low: raw.low, high: raw.high }),
        corrected && estimate(honest(corrected), "accent"),
      ],
    ];
  });
  const corrects = [...criteria.values()].some((criterion) => criterion.corrected);
  const about = [
    `Rates are among decided verdicts. ${words.covers} `,
    corrects && h("span.key.toned.accent", words.corrected),
  ];
  const titles = ["criterion", ...words.columns.slice(0, 4).map((title) => `#${title}`), `${rateTitle}, and interval`];
  return card(
    "Criteria",
    about,
    table(".criteria", titles, rows),
    idle.length && h("p.idle", h("small", `Applied to no trace: ${idle.join(", ")}.`)),
  );
}

function kindsOfFailure([title, kinds]) {
  const row = ([name, share, extent]) =>
    h(
      "a.fault",
      { href: link("traces", { criterion: name, status: "fail" }) },
      h(".row.apart", h("b", name), h("span", h("b", percent(share)), ` ${extent}`)),
      splitBar({ fail: share, rest: 1 - share }),
      h("small", criteria.get(name).about.text),
    );
  return card(title, "A failure may be of several kinds, or of none of these.", kinds.map(row));
}

function failureModes() {
  if (!report.discovery) return null;
  const { headline, modes, notes } = report.discovery;
  const example = ({ id, step, note }) =>
    h(
      "li",
      h("a.link", { href: link("traces", { id, ...(step != null && { step }) }) }, dotted(id, step && `step ${step}`)),
      note && ` ${note}`,
    );
  const row = ({ id, description, share, extent, examples }) =>
    h(
      ".mode",
      h(".row.apart", h("h3", id), h("small", h("b", percent(share)), ` ${extent}`)),
      splitBar({ fail: share, rest: 1 - share }),
      h("p", description),
      h(examples[0].note ? "ul" : "ul.brief", { "aria-label": `Examples of ${id}` }, examples.map(example)),
    );
  return card("Failure modes", headline, modes.map(row), h("p", h("small", notes.join(" "))));
}

function worstFailures() {
  if (!summary.failures.length) return null;
  const items = summary.failures.map(({ id, criterion, step, reason }) =>
    h(
      "a",
      { href: link("traces", { id, about: criterion, ...(step != null && { step }) }) },
      h(".row.apart", h("b", criterion), h("small", dotted(id, step != null && `step ${step}`))),
      h("p.muted", reason),
    ),
  );
  return card("Worst failures", "Critical criteria first, then those that fail most.", h(".failures", items));
}

function trials() {
  const [titles, ...rows] = words.reliability;
  if (!(titles || words.undefined)) return null;
  const keyed = rows.map(([name, ...values], line) => [h(`span.key.${line ? "na" : "accent"}`, name), ...values]);
  const about = summary.outcomes.review
    ? "A range spans the ways that open outcomes could fall."
    : "From raw outcomes.";
  return card(
    "Reliability over trials",
    about,
    titles && [
      trialsPlot(summary.reliability.filter((row) => !row.undefined)),
      table(
        "",
        titles.map((title) => title && `#${title}`),
        keyed,
      ),
    ],
    h("p.muted", words.undefined),
  );
}

function blindSpots() {
  const lines = [...summary.notes, ...(summary.blind_spots ?? [])];
  return (
    lines.length &&
    card(
      "Blind spots",
      "What these numbers cannot show.",
      h(
        "ul",
        lines.map((line) => h("li", line)),
      ),
    )
  );
}

function operations() {
  const rows = Object.entries(QUANTITIES).map(([key, [title, show]]) => {
    const spread = summary.operations[key];
    if (!spread) return [title, h("span.muted", "not recorded"), "", "", ""];
    return [title, show(spread.mean), show(spread.p50), show(spread.p95), number(spread.n)];
  });
  return (
    !report.pairwise &&
    card(
      "Cost and latency",
      "The agent's own, for one trace.",
      table("", ["", "#mean", "#median", "#p95", "#traces"], rows),
      words.tools?.length &&
        table(
          "",
          words.tools[0].map((title, n) => (n ? `#${title}` : title)),
          words.tools.slice(1),
        ),
    )
  );
}

function provenance() {
  const made = summary.provenance;
  return card(
    "Provenance",
    null,
    terms([
      ["Rubric", [`${made.rubric} `, h("code.muted", made.rubric_fingerprint)]],
      ["Judge", (made.judge_versions.length ? made.judge_versions : made.judges).join(", ")],
      ["Judging", words.judging.join("; ")],
      ["Rulings", words.rulings.join(" ")],
      ["Prompt", made.prompt_fingerprint && h("code.muted", made.prompt_fingerprint)],
      ["Made with", `judgekit ${made.judgekit} on Python ${made.python}`],
      ["Next", summary.next && [words.first, h("code", summary.next)]],
      ["Next time", words.teaching],
    ]),
  );
}
