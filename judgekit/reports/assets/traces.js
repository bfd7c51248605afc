// The filterable list of traces, and a trace's verdicts and transcript.

const STATUSES = ["fail", "error", "unsure", "skipped", "pass", "na"];
const STATUS_WORDS = report.pairwise ? { pass: "A wins", fail: "B wins", na: "tie" } : { na: "n/a" };
const OUTCOMES = ["fail", "review", "pass"];

const statusWord = (status) => STATUS_WORDS[status] ?? status;
const verdictsOf = (trace) =>
  Object.entries(trace.verdicts).sort(([, a], [, b]) => STATUSES.indexOf(a.status) - STATUSES.indexOf(b.status));

function tracesView(query) {
  const filters = Object.fromEntries(query);
  const ranked = [...traces.values()].sort((a, b) => OUTCOMES.indexOf(a.outcome) - OUTCOMES.indexOf(b.outcome));
  const list = h(".card.list");
  const detail = h(".stack");
  const items = new Map(ranked.map((trace) => [trace, listItem(trace, open)]));
  let found = [];

  function refilter(changes) {
    found = ranked.filter(matcher(Object.assign(filters, changes)));
    list.replaceChildren(h("small", count(found.length, "trace")), ...found.map((trace) => items.get(trace)));
    open(found.find((trace) => trace.id === filters.id) ?? found[0]);
  }

  function open(trace) {
    filters.id = trace?.id ?? "";
    history.replaceState(
      null,
      "",
      link(
        "traces",
        Object.entries(filters).filter(([, value]) => value),
      ),
    );
    for (const [listed, item] of items) item.ariaCurrent = listed === trace ? "true" : null;
    detail.replaceChildren(...(trace ? traceDetail(trace) : [h("p.card.muted", "No trace on this page matches.")]));
    if (!trace) return;
    scrollTo(0, 0);
    requestAnimationFrame(() => {
      reveal(items.get(trace), list);
      for (const mark of detail.querySelectorAll("mark:first-of-type")) reveal(mark, mark.parentElement);
    });
  }

  function select(name, any, options) {
    const choices = [["", any], ...options].map(([value, text]) =>
      h("option", { value, selected: filters[name] === value ? "" : null }, text),
    );
    return h("select", { "aria-label": name, onchange: (event) => refilter({ [name]: event.target.value }) }, choices);
  }

  document.onkeydown = (event) => {
    const move = isShortcut(event) && { j: 1, k: -1 }[event.key];
    const next = move && found[found.findIndex((trace) => trace.id === filters.id) + move];
    if (next) open(next);
  };

  refilter({});
  const selection = `This page holds ${number(traces.size)} of the ${number(summary.traces)} traces: the review queue and
    failures of each criterion first. The figures in the other views count them all.`;
  return h(
    ".stack",
    traces.size < summary.traces && h("p.notice.accent", selection),
    h(
      ".row.filters",
      h("input", {
        type: "search",
        placeholder: "Search ids, transcripts and reasons",
        "aria-label": "Search",
        value: filters.text,
        oninput: (event) => refilter({ text: event.target.value }),
      }),
      select(
        "outcome",
        "Any outcome",
        OUTCOMES.map((outcome) => [outcome, words.outcomes[outcome]]),
      ),
      select(
        "criterion",
        "Any criterion",
        [...criteria.keys()].map((name) => [name, name]),
      ),
      select(
        "status",
        "Any verdict",
        STATUSES.map((status) => [status, statusWord(status)]),
      ),
      filters.field && h("a.badge.accent", { href: "#traces" }, `${filters.field}: ${filters.value ?? ""} ×`),
    ),
    h(".browser", list, detail),
  );
}

/** Scroll a box, and not the page, so that an element in it shows. */
function reveal(element, box) {
  const top = element.offsetTop - box.scrollTop;
  if (top < 0 || top + element.offsetHeight > box.clientHeight)
    box.scrollTop = element.offsetTop - box.clientHeight / 3;
}

function matcher({ text, outcome, criterion, status, field, value = "" }) {
  const reasons = (trace) => verdictsOf(trace).map(([, verdict]) => verdict.reason);
  const searchable = (trace) =>
    (trace.searchable ??= [trace.id, trace.task, trace.groups, stepsOf(trace), reasons(trace)]
      .flat(2)
      .join("\n")
      .toLowerCase());
  return (trace) =>
    (!outcome || trace.outcome === outcome) &&
    (!field || trace.groups.some((group) => group[0] === field && group[1] === value)) &&
    (!(criterion || status) ||
      Object.entries(trace.verdicts).some(
        ([name, verdict]) => (!criterion || name === criterion) && (!status || verdict.status === status),
      )) &&
    (!text || searchable(trace).includes(text.toLowerCase()));
}

function listItem(trace, open) {
  const failed = report.pairwise ? [] : verdictsOf(trace).filter(([, verdict]) => verdict.status === "fail");
  const onclick = (event) => {
    event.preventDefault();
    open(trace);
  };
  return h(
    "a",
    { href: link("traces", { id: trace.id }), onclick },
    h(".row.apart", h("b", trace.id), badge(trace.outcome, words.outcomes[trace.outcome])),
    h("small", failed.map(([name]) => name).join(", ") || (trace.request ?? trace.task).slice(0, 100)),
  );
}

function traceDetail(trace) {
  const verdicts = verdictsOf(trace);
  const cites = verdicts.filter(
    ([, verdict]) => verdict.status !== "na" && (verdict.quote || verdict.status !== "pass"),
  );
  const transcript = transcriptCard(trace, cites);
  const showStep = (step) => transcript.querySelector(`[data-step="${step}"]`)?.scrollIntoView();
  const rows = (some) => some.map(([name, verdict]) => verdictRow(name, verdict, showStep));
  const quiet = report.pairwise ? [] : verdicts.filter(([, verdict]) => ["pass", "na"].includes(verdict.status));
  const about = dotted(
    trace.task !== trace.id && `task ${trace.task}`,
    trace.trial != null && `trial ${trace.trial}`,
    trace.model,
    trace.cost != null && dollars(trace.cost),
    trace.time != null && seconds(trace.time),
  );
  return [
    card(
      h(".row", trace.id, badge(trace.outcome, words.outcomes[trace.outcome])),
      about,
      trace.gaps?.length && h("p.notice.open", `This trace is incomplete: ${trace.gaps.join("; ")}.`),
      rows(verdicts.filter((entry) => !quiet.includes(entry))),
      quiet.length && h("details", h("summary", `${quiet.length} passed or did not apply`), rows(quiet)),
    ),
    transcript,
  ];
}

function verdictRow(name, verdict, showStep) {
  const { status, source, reason, step, quote, votes, doubts = [], overruled, probability } = verdict;
  const notes = dotted(
    source,
    overruled && `the ${overruled.source} said ${statusWord(overruled.status)}`,
    probability != null && `${percent(probability)} calibrated chance of a pass`,
  );
  const ballots = votes?.map((vote) =>
    h("p.muted", h("b", `${vote.judge}, order ${vote.order}: ${vote.answer ?? "error"}. `), vote.reason ?? vote.error),
  );
  return h(
    ".verdict",
    badge(status, statusWord(status)),
    h(
      "div",
      h(
        ".row",
        h("b", { title: criteria.get(name)?.about.text }, name),
        h("small", notes),
        step != null && !report.pairwise && h("button.link", { onclick: () => showStep(step) }, `step ${step} ↓`),
        doubts.map((doubt) => badge("open", spaced(doubt))),
      ),
      h("p", reason),
      quote && h("p.muted", `“${quote}”`),
      ballots && h("details", h("summary", count(ballots.length, "vote")), ballots),
    ),
  );
}

/** A shortened trace holds its steps by place, and those that verdicts cite apart. */
const stepsOf = (trace, blind) => Object.values({ ...trace?.steps, ...(blind ? {} : trace.evidence) });

/** With no `cites`, it gives away nothing of any verdict, so the review view can use it. */
function transcriptCard(trace, cites) {
  const taken = stepsOf(trace, !cites);
  if (!taken.length) return h("p.card.muted", "This page holds no transcript of this trace. Look it up by its id.");
  const said = taken.some(([, , text]) => text.includes(trace.request));
  const given = [
    ["task", !said && trace.request],
    ["reference answer", trace.reference],
    ["context", trace.context],
  ];
  const steps = [...given.filter(([, text]) => text).map((entry) => [null, ...entry]), ...taken];
  // The two runs of a pair number their steps alike, so only the quote can say which is meant.
  const citing = ([step, , text, result]) =>
    (cites ?? []).filter(
      ([, verdict]) =>
        verdict.step === step && (!report.pairwise || (verdict.quote && `${text}\n${result}`.includes(verdict.quote))),
    );
  const rows = (some) => some.map((step) => stepRow(step, citing(step), trace.images));
  return card(
    "Transcript",
    trace.evidence && h("span.toned.open", "Shortened to fit this page. The run's traces.jsonl has all of it."),
    report.pairwise ? sideBySide(steps, rows) : rows(steps),
  );
}

/** A pair is stored as one trace: the event "Run A", its steps, the event "Run B", its steps, and both answers. */
function sideBySide(steps, rows) {
  const [a, b] = ["Run A", "Run B"].map((title) =>
    steps.findIndex(([, speaker, text]) => speaker === "event" && text === title),
  );
  if (b < 0) return rows(steps);
  const side = (title, from, to) => h("div", h("h2", title), rows(steps.slice(from + 1, to)));
  return [rows(steps.slice(0, a)), h(".sides", side("Run A", a, b), side("Run B", b, -1)), rows(steps.slice(-1))];
}

function stepRow([step, speaker, text, result], cites, images) {
  const quotes = cites.map(([, verdict]) => verdict.quote);
  const role = ["agent", "user", "system"].find((name) => speaker.startsWith(name)) ?? "";
  const cited = cites.length ? `cited.${cites[0][1].status}` : "";
  return h(
    `.step.${role}.${result == null ? "" : "call"}.${cited}`,
    { "data-step": step },
    h("small", step != null && `${step}`),
    h(
      "div",
      h(
        ".row",
        h("h3", speaker),
        cites.map(([name, verdict]) => badge(verdict.status, name)),
      ),
      h(".text", highlighted(text, quotes)),
      result != null && h(".text.result", highlighted(result, quotes)),
      images?.[step]?.map((src) => h("img", { src, alt: `An image from step ${step}` })),
    ),
  );
}

/** Judges change case and spacing, and leave words out with an ellipsis, so each piece is matched loosely. */
function highlighted(text, quotes) {
  const pieces = quotes
    .flatMap((quote) => quote?.split(/…|\.{3}/) ?? [])
    .map((piece) => piece.trim())
    .filter(Boolean);
  if (!pieces.length) return text;
  const loosely = (piece) =>
    piece
      .slice(0, 1000)
      .replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")
      .replace(/\s+/g, "\\s+");
  const pattern = new RegExp(
    `(${pieces
      .sort((a, b) => b.length - a.length)
      .map(loosely)
      .join("|")})`,
    "i",
  );
  return text.split(pattern).map((part, index) => (index % 2 ? h("mark", part) : part));
}
