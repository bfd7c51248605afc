// In `judgekit view`, traces come from the server and each answer goes straight to it.

const GONE = "judgekit view is not answering. Start it again, and open the address that it prints.";
const RESTARTED = "judgekit view has been started again. Open the new address that it printed.";

async function call(what, query, options) {
  const given = Object.entries({ run: report.name, ...query }).filter(([, value]) => value != null);
  const response = await fetch(`api/${what}?${new URLSearchParams(given)}`, options).catch(() => null);
  if (!response || response.status === 403) throw new Error(response ? RESTARTED : GONE);
  if (!response.ok) throw Object.assign(new Error(await response.text()), { refused: response.status < 500 });
  return response.json();
}

// An answer waits in the browser until the run has it, so that it outlasts a server that has stopped.
const OUTBOX = `judgekit:${report.run_id}:unsent:${JSON.stringify(report.name)}:`;
const unsent = () => storedUnder(OUTBOX).map(([, entry]) => entry);
let sending = Promise.resolve();
let tell = () => {};
/** While it is, the warning stays up. If it came and went with each answer, the buttons below it would jump. */
let unreachable = false;

async function sendAll() {
  let problem = null;
  for (const [key, entry] of storedUnder(OUTBOX)) {
    const body = storage[key];
    if (!body) continue;
    try {
      const { applies } = await call(
        "answer",
        {},
        { method: "POST", headers: { "content-type": "application/json" }, body },
      );
      if (!applies) problem = `Saved, but ${entry.trace_id} or its question has changed since. Reload the page.`;
    } catch (error) {
      problem = `Not saved. ${error.message}`;
      unreachable = !error.refused;
      if (unreachable) return tell(problem);
    }
    if (storage[key] === body) delete storage[key];
  }
  unreachable = false;
  if (problem || !storedUnder(OUTBOX).length) tell(problem);
}

const flush = () => (sending = sending.then(sendAll));
const flushAfterTyping = debounced(flush, 700);
const flushIfDue = () => storedUnder(OUTBOX).length && flush();
setInterval(flushIfDue, 3000);
// After a restart, it is the tab with the new address that sends what this one could not.
addEventListener("storage", ({ key, newValue }) => key?.startsWith(OUTBOX) && !newValue && flush());
addEventListener("focusout", flushIfDue);
addEventListener("beforeunload", (event) => flushIfDue() && event.preventDefault());
flushIfDue();

const source = {
  home: "#overview",
  savedWords: "Saved",
  unsent,
  links: {
    before: h("a", { href: "runs" }, "← Runs"),
    after:
      !report.pairwise &&
      h("a", { href: `trends?${new URLSearchParams({ rubric: summary.provenance.rubric })}` }, "Trends"),
  },
  traces: (filters, cursor) => call("traces", { ...filters, cursor }),
  trace: (id, run) => call("trace", { id, run: run || report.name }),
  take: (id, reader, blind) => call("trace", { id, reader, blind: blind || null }),
  claim: (id, reader) => call("claim", { id, reader }),
  pair: ({ id, task, other }) => call("pair", { id, task, other: other || report.name }),

  async work(name, settling) {
    await flushIfDue();
    const loaded = await call("work", { name, settling: settling || null });
    const author = settling ? "gold" : nameKey(name);
    loaded.answers.push(...unsent().filter((entry) => nameKey(entry.annotator) === author));
    return loaded;
  },

  save(entry, changed, typed, done) {
    const key = OUTBOX + JSON.stringify([nameKey(entry.annotator), entry.row]);
    const waiting = JSON.parse(storage[key] ?? "{}").changed ?? [];
    const merged = withChanges(storage[key], entry, [...changed, "sample"]);
    storage[key] = JSON.stringify({ ...merged, changed: [...new Set([...waiting, ...changed])] });
    tell = done;
    if (!unreachable) done(null, "Saving…");
    (typed ? flushAfterTyping : flush)();
  },

  isOutdated: () => checkFigures().catch(() => false),
};

const freshness = h("p.notice.accent.freshness", { role: "status", hidden: "" });
document.querySelector("main").before(h("aside.page", { "aria-label": "Updates" }, freshness));

/** Offers the new figures, once the run has changed. */
async function checkFigures() {
  const outdated = (await call("status")).version !== report.version;
  freshness.hidden = !outdated;
  fillWith(
    freshness,
    "The run has changed. ",
    h("button.link", { onclick: () => location.reload() }, "Show the new figures"),
  );
  return outdated;
}

setInterval(() => document.hidden || document.body.matches(".blind") || source.isOutdated(), 1000);
