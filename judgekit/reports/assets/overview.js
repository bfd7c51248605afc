// The first view: the headline, the scorecard, each criterion, and what the numbers cannot show.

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
      h("h1", report.sources || "Report"),
      h(
        "p.muted",
        dotted(words.size, `${summary.provenance.rubric} rubric`, judges ? `judged by ${judges}` : "no judge", date),
      ),
    ),
    words.trouble.map((line) => h("p.notice.fail", line)),
    h("section.card.headline", passRate(), outcomeCounts(), highlights()),
    !report.pairwise && scorecard(),
    criteriaTable(),
    h(".grid", h(".stack", worstFailures(), provenance()), h(".stack", blindSpots(), trials(), operations())),
  );
}

const statistic = (title, figure, ...more) => h("div", h("h3", title), h("p.figure", figure), more);

function passRate() {
  if (words.settled) {
    const [share, found, rest] = words.settled;
    return statistic("With a fault", share || "none found", h("small", `${found}. ${rest}`));
  }
  const rate = (title, value, tone, covers) =>
    statistic(
      title,
      between(...extent(value)),
      intervalBar(value, tone),
      h("small", `95% interval ${interval(value)}, over ${covers}`),
    );
  const { raw, corrected } = summary;
  return [
    raw &&
      rate(
        corrected ? `${words.rate}, raw` : words.rate,
        raw,
        corrected ? "raw" : "accent",
        raw.least < raw.most ? "tasks and open outcomes" : "sampled tasks",
      ),
    corrected && rate("Corrected by human labels", honest(corrected), "accent", "the labels drawn"),
  ];
}

function outcomeCounts() {
  const keys = Object.entries(summary.outcomes).map(([outcome, size]) =>
    h(`a.key.${outcome}`, { href: link("traces", { outcome }) }, `${number(size)} ${words.outcomes[outcome]}`),
  );
  return statistic(
    `${words.noun[0].toUpperCase()}${words.noun.slice(1)}s`,
    number(summary.traces),
    splitBar(summary.outcomes),
    h("small.row", keys),
  );
}

function highlights() {
  if (report.pairwise) return null;
  const last = !words.settled && summary.reliability.findLast((row) => row.k > 1 && !row.undefined);
  const { cost_usd: cost, wall_time_s: time } = summary.operations;
  return [
    last &&
      statistic(
        `pass^${last.k}`,
        between(last.all_pass.least, last.all_pass.most),
        h("small", `The chance that ${last.k} trials of a task all pass`),
      ),
    cost &&
      statistic(
        "Mean cost per trace",
        dollars(cost.mean),
        time && h("small", `Latency ${seconds(time.p50)} at the median, ${seconds(time.p95)} at p95`),
      ),
  ]
    .filter(Boolean)
    .slice(0, summary.corrected ? 1 : 2);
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
      { title: names.join(", ") },
      h(".row.apart", h("h3", spaced(name)), breached ? badge("fail", "critical failure") : eased),
      h(".row.apart", figure, h("small", dotted(beside, count(raw.n, "trace")))),
      intervalBar(raw, breached ? "fail" : "raw"),
    );
  });
  return card("Scorecard", `The raw share of traces that pass each dimension. ${words.covers}`, h(".tiles", tiles));
}

function criteriaTable() {
  const idle = [...criteria.keys()].filter((name) => !report.applied.includes(name));
  const rows = report.applied.map((name) => {
    const criterion = criteria.get(name);
    const { about, raw, corrected, trust } = criterion;
    const tally = (status, text = number(criterion[status])) =>
      criterion[status]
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
        h("small", { title: about.text }, about.text),
      ],
      tally("pass"),
      tally("fail"),
      tally("na"),
      open.length
        ? open.map((status) => h("div", tally(status, `${number(criterion[status])} ${status}`)))
        : h("span.muted", "0"),
      [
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
  const titles = [
    "criterion",
    ...words.columns.slice(0, 4).map((title) => `#${title}`),
    `${words.columns[4]} and interval`,
  ];
  return card(
    "Criteria",
    about,
    table(".criteria", titles, rows),
    idle.length && h("p.idle", h("small", `Applied to no trace: ${idle.join(", ")}.`)),
  );
}

function worstFailures() {
  if (!summary.failures.length) return null;
  const items = summary.failures.map(({ id, criterion, step, reason }) =>
    h(
      "a",
      { href: link("traces", { id }) },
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
      ["Prompt", made.prompt_fingerprint && h("code.muted", made.prompt_fingerprint)],
      ["Made with", `judgekit ${made.judgekit} on Python ${made.python}`],
      ["Next", summary.next && [words.first, h("code", summary.next)]],
    ]),
  );
}
