// The labelling screen: who is answering, a trace at a time, and what to do at the end.
// It reads and saves through `source`, which is the server in `judgekit view` and the browser's storage in a file.

const [NOUN, RATE] = report.pairwise ? ["pair", "win rate"] : ["trace", "pass rate"];
const nameKey = (name) => name.normalize("NFKC").toLowerCase().split(/\s+/).filter(Boolean).join(" ");
const reviewerKey = `judgekit:${report.run_id}:reviewer`;

const COLUMNS = [
  "row",
  "trace_id",
  "criterion",
  "label",
  "annotator",
  "note",
  "step",
  "tags",
  "settled_by",
  "answered_at",
];
const labelFileName = (name) => `labels-${nameKey(name).replace(/[^\p{L}\p{N}]+/gu, "-")}.csv`;

/** Quoted, and defused as tables.py does, so that no cell runs as a formula. */
function csvCell(value) {
  const text = `${value ?? ""}`;
  const formula = /^'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/.test(text);
  return `"${formula ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

/** A file for `judgekit review import`. */
function downloadLabels(entries, file) {
  const asRecord = (entry) => ({ ...entry, row: entry.row + (entry.sample ?? ""), answered_at: entry.time });
  const rows = [COLUMNS, ...entries.map(asRecord).map((record) => COLUMNS.map((column) => record[column]))];
  const text = rows.map((cells) => `${cells.map(csvCell).join(",")}\r\n`);
  h("a", { href: URL.createObjectURL(new Blob(["\ufeff", ...text], { type: "text/csv" })), download: file }).click();
}

let lastTime = 0;

/** Now, but later than the last change and than the entry that it replaces, since the run keeps the newest by time. */
function timeAfter(replaced) {
  lastTime = Math.max(Date.now(), lastTime + 1, (Date.parse(replaced?.time) || 0) + 1);
  return new Date(lastTime).toISOString();
}

/** `settling` shows the judge's answers and other people's, and saves as `gold`. */
async function labellingView(query, settling = false) {
  const screen = h(".labelling");
  // A control that is clicked gives up the focus, so that Enter goes on and does not press it again.
  const release = ({ detail, target }) => {
    const control = detail && target.closest("button, summary");
    if (!control) return;
    control.blur();
    control.parentElement.closest("[tabindex]")?.focus({ preventScroll: true });
  };
  screen.addEventListener("click", release, { capture: true });
  const start = async (name) => {
    tabStorage[reviewerKey] = storage["judgekit:last-reviewer"] = name;
    const ask = () => {
      delete tabStorage[reviewerKey];
      askName(screen, start, "");
    };
    await openDesk(screen, name, settling, query, ask);
  };
  if (tabStorage[reviewerKey]) await start(tabStorage[reviewerKey]);
  else askName(screen, start, storage["judgekit:last-reviewer"] ?? "");
  return screen;
}

function askName(screen, start, value) {
  document.onkeydown = null;
  const name = h("input", { name: "annotator", value, required: "", maxlength: 100, autocomplete: "name" });
  const problem = h("p.toned.fail", { role: "alert" });
  const onsubmit = (event) => {
    event.preventDefault();
    const reserved = nameKey(name.value) === "gold" && "That name is kept for settling disagreements. Give your own.";
    problem.textContent = reserved || (nameKey(name.value) ? "" : "Give a name.");
    if (!problem.textContent) start(name.value.trim()).catch((error) => (problem.textContent = error.message));
  };
  fillWith(
    screen,
    h(
      "form.card.stack.welcome",
      { onsubmit },
      h("h1", "Who is answering?"),
      h("p", "You will read what an AI agent did, one case at a time, and give your verdict on each."),
      h("p", "Each answer is kept under your name as you give it. You can stop at any point, and come back."),
      h("label", h("small", "Your name"), name),
      problem,
      h(".row", h("button.primary", "Start"), source.home && h("a.link", { href: source.home }, "Back to the results")),
    ),
  );
  requestAnimationFrame(() => {
    name.focus();
    name.select();
  });
}

async function openDesk(screen, name, settling, query, switchReviewer) {
  const author = settling ? { annotator: "gold", settled_by: name } : { annotator: name, settled_by: "" };
  const placeKey = `judgekit:${report.run_id}:place:${settling}:${nameKey(name)}`;
  const saved = h("small.saved", { role: "status" });
  const rescue = h(
    "button",
    { hidden: "", onclick: () => downloadLabels(source.unsent(), labelFileName(`${name} unsent`)) },
    "Download unsent answers",
  );
  const progress = h(".progress");
  let work, items, entries, open, taken;
  let undoable = [];
  let saving = { problem: null, state: "" };
  let refusal = null;
  let givenSinceAsking = [];

  async function load() {
    givenSinceAsking = [];
    const loaded = await source.work(name, settling);
    [work, taken] = [loaded.work, new Set(loaded.taken)];
    const fresh = settling ? loaded.disputes : work.items;
    // The list keeps its order while it is being worked through, whatever the run does meanwhile.
    const places = new Map((items ?? []).map((item, place) => [item.id, place]));
    items = fresh.toSorted((a, b) => (places.get(a.id) ?? places.size) - (places.get(b.id) ?? places.size));
    entries = new Map([...loaded.answers, ...givenSinceAsking].map((entry) => [entry.row, entry]));
    // One's own answers count only while they stand, so that a cleared one is open again at once.
    for (const ask of items.flatMap((item) => item.questions)) ask.done &&= !hasAnswer(entries.get(ask.row));
  }

  const isAnswered = (ask) => ask.done || hasAnswer(entries.get(ask.row));
  const isFinished = (item) => item.questions.every(isAnswered);
  const isFree = (item) => !isFinished(item) && !taken.has(item.id);
  const sampleDone = () => work.done_before + work.items.filter((item) => item.in_sample && isFinished(item)).length;
  const sampleLeft = () => work.items.filter((item) => item.in_sample && !isFinished(item)).length;

  function tell(problem, state = source.savedWords) {
    saving = { problem, state };
    drawSaved();
  }

  function drawSaved() {
    const problem = refusal ?? saving.problem;
    saved.textContent = problem ?? saving.state;
    saved.classList.toggle("alarm", Boolean(problem));
    rescue.hidden = !(saving.problem && source.unsent?.().length);
  }

  /** Until the next trace is drawn, a key or tap would change an answer on the one that is being left. */
  async function whileBusy(move) {
    if (screen.ariaBusy) return;
    screen.ariaBusy = "true";
    try {
      await move();
    } finally {
      screen.ariaBusy = null;
    }
  }

  const go = (item) => whileBusy(() => show(item));

  /** Only the fields that are `changed` are saved, since another tab may have given the rest meanwhile. */
  function put({ entry, changed }, typed) {
    const given = { ...entry, time: timeAfter(entries.get(entry.row)) };
    entries.set(entry.row, given);
    givenSinceAsking.push(given);
    if (open) open.warned = false;
    source.save(given, changed, typed, tell);
    drawProgress();
  }

  /** Shows what the same person has done in another tab, which Undo here must not take back. */
  async function catchUp() {
    const gist = ({ label = "cleared", note = "", step = null, tags = "" } = {}) =>
      JSON.stringify([label, note.trim(), step, tags.replace(/[\s,]/g, "")]);
    const before = new Map(entries);
    await load().catch(() => {});
    const differs = (row) =>
      !givenSinceAsking.some((entry) => entry.row === row) && gist(before.get(row)) !== gist(entries.get(row));
    undoable = undoable.filter(({ entry }) => !differs(entry.row));
    if (open?.item.questions.some(({ row }) => differs(row))) open.ballot.select(open.ballot.current());
    drawProgress();
  }

  const desk = {
    settling,
    entry: (ask) => entries.get(ask.row),
    tags: () => [...new Set([...entries.values()].flatMap(({ tags }) => splitTags(tags)))],
    refuse(reason) {
      refusal = reason && `Not saved. ${reason}`;
      drawSaved();
    },
    /** `typed` names the field, where the change is one key of many. */
    change(item, ask, changes, typed) {
      const blank = {
        row: ask.row,
        trace_id: item.id,
        criterion: ask.criterion,
        label: "cleared",
        note: "",
        step: null,
        tags: "",
      };
      const before = { ...blank, ...entries.get(ask.row), ...author, sample: ask.sample ?? "" };
      const changed = Object.keys(changes);
      if (!typed || undoable.at(-1)?.typed !== typed || undoable.at(-1).entry.row !== ask.row)
        undoable.push({ entry: before, changed, typed });
      put({ entry: { ...before, ...changes }, changed }, typed);
    },
  };

  async function undo() {
    const before = undoable.at(-1)?.entry;
    if (!before) return;
    put(undoable.pop());
    if (open?.item.id !== before.trace_id) await go(items.find((item) => item.id === before.trace_id));
    const ask = open?.item.questions.find(({ row }) => row === before.row);
    if (ask) open.ballot.select(ask);
  }

  function drawProgress() {
    const rest = settling ? items : items.filter((item) => !item.in_sample);
    const inSample = !settling && work.sample > 0 && (sampleLeft() > 0 || !rest.length || open?.item.in_sample);
    const [done, of] = inSample ? [sampleDone(), work.sample] : [rest.filter(isFinished).length, rest.length];
    const points = (traces) => `±${Math.ceil(100 * work.margins[traces])}`;
    const now =
      done < 10 ? `Ten give a first ${RATE}, and` : `That pins the ${RATE} to ${points(done)} points or better, and`;
    const buys = work.margins[of] ? `${points(of)}${done < 10 ? " points or better" : ""}` : "an exact one";
    fillWith(
      progress,
      h(
        ".row.apart",
        h("b", `${done} of ${of} ${settling ? "settled" : inSample ? "done" : `extra ${NOUN}s done`}`),
        saved,
      ),
      rescue,
      splitBar({ accent: done, rest: of - done }),
      inSample && done < of && h("small.buys", `${now} all ${of} give ${buys}.`),
    );
  }

  const topBar = (...more) =>
    h(
      "header.bar",
      ...more,
      h(
        ".row.who",
        h("button.link", { onclick: switchReviewer, title: "Answer as someone else" }, name),
        source.sendBack && h("button", { onclick: finish }, "Send back"),
        source.home && h("a.link", { href: source.home }, "Results"),
      ),
    );

  async function show(item) {
    if (!item) return finish();
    let trace;
    try {
      trace = await source.take(item.id, name, !settling);
    } catch (error) {
      if (!open) throw error;
      return tell(`${saved.textContent.startsWith("Not saved") ? "Not saved. " : ""}${error.message}`);
    }
    storage[placeKey] = item.id;
    history.replaceState(null, "", link(settling ? "settle" : "review", { id: item.id }));
    const cites = item.questions.flatMap(({ criterion, dispute }) =>
      [dispute?.judge, ...(dispute?.people ?? [])]
        .filter(Boolean)
        .map((said) => ({ ...said, tone: "na", title: `${said.name} on ${criterion}`, text: said.note })),
    );
    const ballot = ballotFor(
      item,
      trace,
      desk,
      () => transcript.showPointed(...ballot.pointed()),
      (parts) => transcript.hide(parts),
      next,
    );
    const sideNames = settling ? undefined : ["First", "Second"];
    const point = report.pairwise ? null : ballot.point;
    const transcript = transcriptOf(trace, { cites: settling ? cites : null, point, swapped: item.swapped, sideNames });
    const place = () => items.findIndex(({ id }) => id === item.id);
    const step = (move) => items[place() + move] && go(items[place() + move]);
    const title = h(
      "h1",
      { tabindex: -1 },
      `${report.pairwise ? "Pair" : "Trace"} ${work.done_before * !settling + place() + 1}`,
      h("small", ` ${item.id}`),
    );
    const panel = h(
      "aside.ballot",
      { "aria-label": "Questions", tabindex: -1 },
      progress,
      h(".scrolls", ballot.questions, h("details.help", h("summary", "Keys"), terms(KEYS_HELP))),
      ballot.remarks,
      ballot.notice,
      h(
        ".moves",
        h("button", { onclick: () => step(-1), disabled: place() ? null : "", "aria-label": "The trace before" }, "←"),
        h("button", { onclick: undo }, "Undo"),
        h("button.to-remarks", { onclick: ballot.toggleRemarks }, "Note"),
        h("button.primary", { onclick: next }, "Next", h("kbd", "Enter")),
      ),
    );
    open = { item, ballot, warned: false };
    fillWith(screen, topBar(title, transcript.tools), h(".desk", transcript.element, panel));
    ballot.select(ballot.current());
    drawProgress();
    scrollTo(0, 0);
    requestAnimationFrame(() => isTyping() || title.focus({ preventScroll: true }));
    const moves = { Enter: next, ArrowLeft: () => step(-1), ArrowRight: () => step(1) };
    const keys = { ...transcript.keys, ...ballot.keys, ...moves };
    if (point) keys.s = () => point(transcript.currentStep());
    listenToKeys(keys, { ballot, checkpoint, undo, isBusy: () => screen.ariaBusy });
  }

  function checkpoint() {
    const { ballot } = open;
    const [kept, current, justAnswered] = [undoable.length, ballot.current(), ballot.justAnswered()];
    if (kept) undoable.at(-1).typed = null;
    return () => {
      for (const change of undoable.splice(kept).reverse()) put(change);
      ballot.select(current, justAnswered);
    };
  }

  /** It asks before leaving questions open, which also keeps a double press from skipping a trace. */
  function next() {
    const left = open.item.questions.filter((ask) => !isAnswered(ask)).length;
    if (!left || open.warned) return whileBusy(moveOn);
    open.warned = true;
    const inSample = !settling && open.item.in_sample;
    const cost = inSample && `A skipped one counts as unknown, and widens the ${RATE}'s interval.`;
    const sentences = [`${count(left, "question")} still open.`, cost, "Press Next again to skip."];
    open.ballot.notice.textContent = sentences.filter(Boolean).join(" ");
  }

  async function moveOn() {
    const from = open.item;
    // Other reviewers may have finished traces meanwhile. If the run is out of reach, the list at hand will do.
    await load().catch(() => {});
    const place = items.findIndex(({ id }) => id === from.id);
    const again = from.questions.every((ask) => ask.done);
    const later = again ? items[place + 1] : await claim(items.slice(place + 1));
    const leavesSample = !settling && from.in_sample && !later?.in_sample;
    return leavesSample || !later ? finish() : show(later);
  }

  /** The first that is free. The run decides, since two reviewers may ask at the same moment. */
  async function claim(candidates) {
    for (const item of candidates.filter(isFree)) {
      if (await source.claim(item.id, name).catch(() => true)) return item;
      taken.add(item.id);
    }
  }

  function finish() {
    [open, refusal, document.onkeydown, document.onclick] = [null, null, null, null];
    drawSaved();
    const left = items.filter((item) => !isFinished(item));
    const mine = new Set([...entries.values()].filter(hasAnswer).map((entry) => entry.trace_id)).size;
    const done = settling ? "Nothing is left to settle" : left.length ? "The sample is done" : "All done";
    const heading = h("h1", { tabindex: -1 }, (settling ? left.length : sampleLeft()) ? "So far" : done);
    const extra = "These are not in the sample. They are the cases most in need of a person, and are optional.";
    fillWith(
      screen,
      topBar(),
      h(
        ".card.stack.welcome",
        heading,
        progress,
        h(
          "p",
          `Thank you, ${name}. ${settling ? "People have settled" : "You have given answers on"} ${count(mine, NOUN)}.`,
        ),
        source.sendBack?.(name) ?? h("p", "Answers that are saved are in the run, and count in its results."),
        left.some(({ id }) => taken.has(id)) && h("p", "Someone else is reading some of those that are left."),
        !settling &&
          left.length &&
          !sampleLeft() &&
          work.sample &&
          h("p", extra.replace("These", `The other ${left.length}`)),
        h(
          ".row",
          left.length &&
            h(
              "button.primary",
              { onclick: () => go(left.find(isFree) ?? left[0]) },
              `Go on with ${count(left.length, `unfinished ${NOUN}`)}`,
            ),
          items.length && h("button", { onclick: () => go(items[0]) }, "Go through from the start"),
          source.home && !settling && h("a.button", { href: "#settle" }, "Settle disagreements"),
          source.home && h("a.button", { href: source.home }, "See the results"),
        ),
      ),
    );
    drawProgress();
    scrollTo(0, 0);
    requestAnimationFrame(() => heading.focus());
  }

  await load();
  if (settling && items.length && sampleLeft() && !query.has("id") && !query.has("anyway")) {
    return fillWith(screen, topBar(), tooEarlyToSettle(sampleLeft()));
  }
  const latest = [...entries.values()].sort((a, b) => a.time.localeCompare(b.time)).at(-1);
  const resumed = [query.get("id"), storage[placeKey], latest?.time && latest.trace_id].map((id) =>
    items.find((item) => item.id === id),
  );
  query.delete("id");
  window.onfocus = () => screen.isConnected && open && catchUp();
  await show(resumed.find(Boolean) ?? (await claim(items)) ?? items.find((item) => !isFinished(item)));
}

const tooEarlyToSettle = (left) =>
  h(
    ".card.stack.welcome",
    h("h1", "Finish the sample first"),
    h("p", `The sample has ${count(left, NOUN)} to go. Settling shows the judge's answers, which would sway yours.`),
    h(
      ".row",
      h("a.button.primary", { href: "#review" }, "Go on labelling"),
      h("a.button", { href: "#settle?anyway" }, "Settle now"),
    ),
  );
