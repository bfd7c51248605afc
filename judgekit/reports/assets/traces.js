// The filterable list of traces, and a trace's verdicts and transcript.

const STATUSES = report.pairwise
  ? ["b", "error", "unsure", "skipped", "a", "tie"]
  : ["fail", "error", "unsure", "skipped", "pass", "na"];
const STATUS_WORDS = { a: "A wins", b: "B wins", na: "n/a" };
const OUTCOMES = report.pairwise ? ["b", "review", "tie", "a"] : ["fail", "review", "pass"];
const FILTERS = ["text", "task", "outcome", "criterion", "status", "field", "value"];

const resultOf = ({ status, value }) => (status === "answered" ? value : status);
const statusWord = (status) => STATUS_WORDS[status] ?? status;
const outcomeBadge = ({ outcome }) => badge(outcome, words.outcomes[outcome]);

/** It lasts from one trace to the next, so that the list keeps its place. */
let browser = null;

async function tracesView(query) {
  const filters = Object.fromEntries([...query].filter(([name]) => FILTERS.includes(name)));
  if (!browser?.element.isConnected || browser.address() !== `${new URLSearchParams(filters)}`)
    browser = traceBrowser(filters);
  await browser.open(query);
  return browser.element;
}

function traceBrowser(filters) {
  const [list, tally, detail] = [h(".items"), h("small", { role: "status" }), h(".stack.detail")];
  const more = h("button", { hidden: "", onclick: () => load(search) }, "Show more");
  let [found, search, openId] = [[], null, null];

  async function load(mine) {
    const wanted = found.length + 50;
    more.hidden = true;
    do {
      const page = await source.traces(filters, mine.cursor);
      if (mine !== search) return;
      mine.cursor = page.cursor;
      found.push(...page.items);
      list.append(...page.items.map((trace) => listItem(trace, link("traces", { ...filters, id: trace.id }))));
      const total = page.total ?? (page.cursor == null ? found.length : null);
      const sofar = found.length < wanted ? `${number(found.length)} so far…` : `Over ${count(found.length, "trace")}`;
      tally.textContent = total == null ? sofar : count(total, "trace");
      mine.begun();
    } while (mine.cursor != null && found.length < wanted);
    more.hidden = mine.cursor == null;
    markOpen();
  }

  /** Resolves with the first results, while the search goes on. */
  function restart() {
    found = [];
    list.replaceChildren();
    return new Promise((begun, failed) => load((search = { cursor: 0, begun })).catch(failed));
  }

  async function refilter(changes, typed) {
    filters = Object.fromEntries(
      Object.entries({ ...filters, ...changes }).filter(
        ([name, value]) => value || (name === "value" && value != null),
      ),
    );
    history[typed ? "replaceState" : "pushState"](null, "", link("traces", filters));
    await restart().catch((error) => (tally.textContent = error.message));
    await open(new URLSearchParams(filters));
  }

  function markOpen() {
    found.forEach((trace, place) => (list.children[place].ariaCurrent = trace.id === openId ? "true" : null));
    const item = list.querySelector("[aria-current]");
    if (item) reveal(item, list.parentElement);
  }

  async function open(query) {
    await begun;
    const chosen = query.has("id");
    const id = (openId = query.get("id") ?? found[0]?.id);
    const trace = id == null ? null : await source.trace(id);
    if (id !== openId) return;
    const missing = source.partial
      ? "is not among those on this page. judgekit view shows every trace."
      : "is not in this run.";
    const shown = trace && traceDetail(trace, query.get("about") ?? filters.criterion);
    fillWith(
      detail,
      h("a.link.narrow-only", { href: link("traces", filters) }, "← All traces"),
      shown?.parts ?? h("p.card", { role: "alert" }, id == null ? "No trace matches." : `The trace “${id}” ${missing}`),
    );
    element.classList.toggle("reading", chosen);
    const neighbour = (move) => () => list.children[found.findIndex((one) => one.id === id) + move]?.click();
    onKeys({ ...shown?.keys, j: neighbour(1), k: neighbour(-1) });
    element.arrive = () => {
      markOpen();
      scrollTo(0, 0);
      if (!(chosen && shown?.arrive(query.get("step"), query.has("about"))))
        focusOn(element.querySelector(chosen ? ".detail h2" : "h1"));
    };
    markOpen();
  }

  const select = (
    name,
    title,
    any,
    options,
    onchange = (value) => refilter({ [name]: value }),
    chosen = filters[name],
  ) => dropdown(title, [["", any], ...options], chosen, onchange);
  const box = (name, title, placeholder) =>
    h("input", {
      type: "search",
      placeholder,
      "aria-label": title,
      value: filters[name],
      oninput: debounced((event) => refilter({ [name]: event.target.value }, true), 150),
    });
  const slices = Object.entries(report.slices).flatMap(([field, own]) =>
    own.map(({ value }) => [JSON.stringify([field, value]), `${field}: ${value}`]),
  );
  const toSlice = (chosen) => {
    const [field, value] = JSON.parse(chosen || "[]");
    return refilter({ field, value });
  };
  const element = h(
    ".stack.traces",
    h("h1.unseen", "Traces"),
    source.partial && h("p.notice.accent", source.partial),
    h(
      ".row.filters",
      { role: "search" },
      box("text", "Search", "Search ids, transcripts and reasons"),
      box("task", "Task", "Task id, whole"),
      select(
        "outcome",
        "Outcome",
        "Any outcome",
        OUTCOMES.map((outcome) => [outcome, words.outcomes[outcome]]),
      ),
      select(
        "criterion",
        "Criterion",
        "Any criterion",
        [...criteria.keys()].map((name) => [name, name]),
      ),
      select(
        "status",
        "Verdict",
        "Any verdict",
        STATUSES.map((status) => [status, statusWord(status)]),
      ),
      slices.length &&
        select("field", "Slice", "Any slice", slices, toSlice, JSON.stringify([filters.field, filters.value])),
    ),
    h(".browser", h("nav.card.list", { "aria-label": "Traces" }, tally, list, more), detail),
  );
  const begun = restart();
  return { element, open, address: () => `${new URLSearchParams(filters)}` };
}

/** Scroll a box, and not the page, so that an element in it shows. */
function reveal(element, box) {
  const top = element.offsetTop - box.scrollTop;
  if (top < 0 || top + element.offsetHeight > box.clientHeight)
    box.scrollTop = element.offsetTop - box.clientHeight / 3;
}

const listItem = (trace, href) =>
  h(
    "a",
    { href },
    h(".row.apart", h("b", trace.id), outcomeBadge(trace)),
    h("small", (!report.pairwise && trace.failed.join(", ")) || trace.request),
  );

/** Where a verdict was overruled, the step and the quote that it first rested on are not evidence for what stands. */
function evidenceOf(name, verdict) {
  const first =
    verdict.overruled && ![resultOf(verdict), "skipped"].includes(resultOf(verdict.overruled)) && verdict.overruled;
  const stale = first && first.step === verdict.step && first.quote === verdict.quote;
  const own = {
    ...verdict,
    tone: resultOf(verdict),
    title: `${name}: ${statusWord(resultOf(verdict))}`,
    text: verdict.reason,
  };
  const theirs = first && {
    ...first,
    tone: "na",
    title: `${name}: the ${first.source} said ${statusWord(resultOf(first))}, and was overruled`,
    text: first.reason,
  };
  return { own: stale ? { ...own, step: null, quote: null } : own, theirs };
}

function citesOf(name, verdict) {
  const failed = (verdict.items ?? []).flatMap((item, place) =>
    item.status === "fail" ? citesOf(`${name} ${place + 1}`, item) : [],
  );
  const grounds = (verdict.also ?? []).map((cited) => ({ ...cited, tone: "na", title: `${name} rests on this` }));
  return failed.length ? failed : [...Object.values(evidenceOf(name, verdict)), ...grounds];
}

function traceDetail(trace, about) {
  const verdicts = Object.entries(trace.verdicts).sort(
    ([, a], [, b]) => STATUSES.indexOf(resultOf(a)) - STATUSES.indexOf(resultOf(b)),
  );
  const isQuiet = ([name, { status, overruled }]) =>
    !report.pairwise && name !== about && ["pass", "na"].includes(status) && (overruled?.status ?? status) === status;
  const quiet = verdicts.filter(isQuiet);
  const cites = verdicts
    .filter((entry) => !isQuiet(entry))
    .flatMap(([name, verdict]) => citesOf(name, verdict).map((cite) => cite && { ...cite, name }))
    .filter((cite) => cite && cite.step != null);
  const transcript = transcriptOf(trace, { cites, sideNames: sideTitles() });
  const rows = (some) => some.map(([name, verdict]) => verdictRow(trace, name, verdict, name === about));
  const facts = dotted(
    trace.trial != null && `trial ${trace.trial}`,
    trace.model,
    trace.cost != null && dollars(trace.cost),
    trace.time != null && seconds(trace.time),
  );
  const head = card(
    h("span.row", trace.id, outcomeBadge(trace)),
    h(
      "span.row",
      h("a.link", { href: link("traces", { task: trace.task }) }, `task ${trace.task}`),
      !report.pairwise && h("a.link", { href: link("side", { id: trace.id }) }, "side by side"),
      facts,
    ),
    rows(verdicts.filter((entry) => !quiet.includes(entry))),
    quiet.length && h("details", h("summary", `${quiet.length} passed or did not apply`), rows(quiet)),
    h("small.wide-only", "Keys: e for the next cited step, j and k for the next and last trace, ] and [ for steps."),
  );
  const cited = [...new Set(cites.map((cite) => cite.step))].sort((a, b) => a - b);
  let at = -1;
  return {
    parts: [head, transcript.tools, transcript.element],
    keys: { ...transcript.keys, e: () => transcript.goTo(cited[++at % cited.length]) },
    /** Go to the step that the link names or that its criterion cites, or else to that verdict. */
    arrive(step, pointed) {
      const place = step ?? (about && cites.find((cite) => cite.name === about)?.step);
      return (
        (place != null && transcript.goTo(place)) || (pointed && focusOn(head.querySelector(".verdict.about"), true))
      );
    },
  };
}

function verdictRow(trace, name, verdict, isAbout) {
  const { source: from, reason, votes, doubts = [], probability } = verdict;
  const status = resultOf(verdict);
  const { own, theirs } = evidenceOf(name, verdict);
  const notes = dotted(
    from === "human" ? "a person" : from,
    probability != null && `${percent(probability)} calibrated chance of ${report.pairwise ? "A" : "a pass"}`,
  );
  const toStep = ({ step }) => {
    const here = Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));
    const href = link("traces", { ...here, id: trace.id, about: name, step });
    // The address does not change when the link is followed twice.
    const onclick = () => href === location.hash && dispatchEvent(new HashChangeEvent("hashchange"));
    return step != null && !report.pairwise && h("a.link", { href, onclick }, `step ${step} ↓`);
  };
  const ballots = votes?.map((vote) =>
    h("p.muted", h("b", `${vote.judge}, order ${vote.order}: ${vote.answer ?? "error"}. `), vote.reason ?? vote.error),
  );
  const items = verdict.items?.map((item) =>
    h(
      "li",
      h(".row", badge(item.status, statusWord(item.status)), item.item, toStep(item)),
      item.status !== "pass" && h("p.muted", item.reason),
    ),
  );
  return h(
    `.verdict.${isAbout ? "about" : ""}`,
    badge(status, statusWord(status)),
    h(
      "div",
      h(
        ".row",
        h("b", name),
        h("small", notes),
        toStep(own),
        doubts.map((doubt) => badge("open", spaced(doubt))),
      ),
      h("small", trace.asked?.[name] ?? criteria.get(name)?.about.text),
      h("p", reason),
      own.quote && h("p.muted", `“${own.quote}”`),
      verdict.also?.map((cited) => h("p.muted", "It rests on ", cited.quote && `“${cited.quote}” `, toStep(cited))),
      items &&
        h(
          "details",
          { open: status === "fail" ? "" : null },
          h("summary", count(items.length, "item")),
          h("ol", items),
        ),
      theirs &&
        h("p.muted.overruled", h("b", `The ${theirs.source} had said ${statusWord(resultOf(theirs))}. `), [
          theirs.reason,
          theirs.quote && ` It quoted “${theirs.quote}”`,
          " ",
          toStep(theirs),
        ]),
      verdict.rulings &&
        h(
          "details",
          h("summary", `Given ${count(verdict.rulings.length, "ruling")}`),
          h("p.muted", verdict.rulings.join(", ")),
        ),
      ballots && h("details", h("summary", count(ballots.length, "vote")), ballots),
    ),
  );
}
