// The judge beside people: what it is good for, a confusion matrix and a reliability plot for each criterion.

const USE_TONES = { deciding: "pass", sharpening: "accent", nothing: "fail", unknown: "open" };
const MEASURES = {
  accuracy: "Accuracy",
  tpr: report.pairwise ? "A's wins found" : "Passes recognised",
  tnr: report.pairwise ? "B's wins found" : "Failures caught",
};

function judgeBadge({ trust, good_for: use }) {
  if (trust === "uncalibrated") return badge("open", trust);
  return badge(USE_TONES[use ?? "unknown"], words.good_for[use ?? "unknown"]);
}

const decimal = (value) => value?.toFixed(2);

function judgeView() {
  const judges = summary.provenance.judges.join(", ");
  const fitted = new Map(Object.entries(report.calibration));
  const unproven = [...criteria].filter(([name, { trust }]) => trust && !fitted.has(name));
  return h(
    ".stack",
    h("header", h("h1", "Judge"), h("p.muted", dotted(judges, ...words.judging))),
    !judges && h("p.card.muted", "No judge took part in this run. Name one with ", h("code", "--judge MODEL"), "."),
    words.more && h("p.card", words.more),
    judges && [...fitted].map(([name, fit]) => evidenceCard(name, fit)),
    unproven.length &&
      card(
        "Not yet measured against people",
        ["Label the ", h("a.link", { href: "#review" }, "review queue"), " to learn what the judge is good for."],
        table(
          "",
          ["criterion", "question", "judge"],
          unproven.map(([name, criterion]) => [h("b", name), criterion.about.text, judgeBadge(criterion)]),
        ),
      ),
  );
}

function evidenceCard(name, fit) {
  const reliability = fit.reliability ?? fit.raw_reliability;
  const [first] = Object.keys(fit.judges);
  const part = (title, ...body) => h("div", h("h3", title), body);
  return card(
    h("span.row", name, judgeBadge(fit)),
    criteria.get(name).about.text,
    h(
      ".stack",
      h("p", fit.advice),
      fit.n &&
        h(
          ".evidence",
          part(dotted(`Agreement on ${count(fit.n, "label")}`, first), agreement(fit)),
          part(`Confusion matrix${report.pairwise ? ", counting each order" : ""}`, confusion(fit), weighing(fit)),
          reliability &&
            part(
              `Reliability of ${fit.reliability ? "fitted" : "the judge's own"} confidence`,
              reliabilityPlot(reliability.bins),
              h(
                "small",
                `Height is the share that people passed. ECE ${decimal(reliability.ece)}, Brier ${decimal(reliability.brier)}`,
              ),
            ),
        ),
      panel(fit.judges),
      mistakes(name, fit.disagreements),
      h("small", ["95% intervals cover the labels drawn.", routing(fit), ...fit.notes].join(" ")),
    ),
  );
}

function agreement(fit) {
  const { kappa } = fit.intervals;
  return terms([
    ...Object.entries(MEASURES).map(([key, title]) => [
      title,
      fit.intervals[key] ? estimate(honest(fit.intervals[key])) : "undefined",
    ]),
    [
      "Cohen's κ",
      kappa && [h("b", decimal(kappa.rate)), h("small", ` ${decimal(kappa.low)} to ${decimal(kappa.high)}`)],
    ],
    ["People's own α", decimal(fit.alpha)],
    ["Both orders agree", fit.order_consistency != null && percent(fit.order_consistency)],
  ]);
}

function confusion({ tp, fn, fp, tn }) {
  const [pass, fail] = words.results.map(statusWord);
  const cell = (tone, size, other) =>
    h(`td.${tone}`, { style: { "--share": size / (size + other || 1) } }, number(size));
  return h(
    "table.matrix",
    h("tr", h("td"), h("th", `Judge: ${pass}`), h("th", `Judge: ${fail}`)),
    h("tr", h("th", `People: ${pass}`), cell("pass", tp, fn), cell("fail", fn, tp)),
    h("tr", h("th", `People: ${fail}`), cell("fail", fp, tn), cell("pass", tn, fp)),
  );
}

/** The queue favours doubtful cases, so the bare counts can look far worse than the rates beside them. */
function weighing({ tp, fn, tpr, tn, fp, tnr }) {
  const apart = (hits, misses, rate) => rate != null && Math.abs(hits / (hits + misses) - rate) > 0.005;
  const note = "These are bare counts. The rates weigh each label by its chance of selection.";
  return !report.pairwise && (apart(tp, fn, tpr) || apart(tn, fp, tnr)) && h("small", note);
}

function reliabilityPlot(bins) {
  const largest = Math.max(...bins.map((bin) => bin.n));
  const ticks = [0, 0.5, 1].map((share) => [share, percent(share)]);
  return plot({ width: 340, title: "predicted chance of a pass", ticks }, (x, y) =>
    svg(
      "g.accent",
      svg("line.ideal", { x1: x(0), y1: y(0), x2: x(1), y2: y(1) }),
      bins.map(({ n, predicted, observed }) =>
        svg(
          "circle",
          { cx: x(predicted), cy: y(observed), r: 3.5 + 6 * Math.sqrt(n / largest) },
          svg("title", `${count(n, "label")}: predicted ${percent(predicted)}, passed ${percent(observed)}`),
        ),
      ),
    ),
  );
}

function panel(judges) {
  const rows = Object.entries(judges).map(([judge, own]) => [
    h("b", judge),
    ...Object.keys(MEASURES).map((key) => (own[key] == null ? "–" : percent(own[key]))),
    decimal(own.kappa) ?? "–",
    `${number(own.fp)} / ${number(own.fn)}`,
  ]);
  const titles = [
    "Judge",
    ...Object.values(MEASURES).map((title) => `#${title}`),
    "#Cohen's κ",
    "#False passes / fails",
  ];
  return rows.length && table("", titles, rows);
}

function mistakes(about, disagreements) {
  const rows = disagreements.map(({ id, judge, people, reason }) => [
    h("a.link", { href: link("traces", { id, about }) }, id),
    badge(judge, statusWord(judge)),
    badge(people, statusWord(people)),
    reason,
  ]);
  return (
    rows.length &&
    h(
      "details",
      h("summary", "The judge's most confident mistakes"),
      table("", ["trace", "judge", "people", "the judge's reason"], rows),
    )
  );
}

function routing(fit) {
  const point = fit.routing?.certified;
  if (!point) return "No review threshold is certified.";
  return `The review threshold accepts ${percent(point.accepted)} of verdicts.
    With 90% assurance, at most ${percent(point.error_bound)} of those are wrong.`;
}
