// Blind labelling of the review queue. Answers stay in this browser until they are downloaded.

const COLUMNS = ["row", "trace_id", "criterion", "label", "annotator", "note"];
const ANSWERS = report.pairwise
  ? { a: "a", b: "b", t: "tie", u: "unsure" }
  : { y: "yes", n: "no", x: "n/a", u: "unsure" };

// A row's key is bound to the trace and the question, so answers outlive a rewritten report.
// Each has an entry of its own, so that two tabs cannot overwrite each other's work.
const PREFIX = "judgekit:row:";
const keyOf = (item) => PREFIX + JSON.stringify([item.row, item.trace_id, item.criterion]);
const { storage, lasting } = openStorage();
const recall = (key) => JSON.parse(storage[key] ?? "{}");

function openStorage() {
  try {
    localStorage["judgekit:annotator"] ??= "";
    return { storage: localStorage, lasting: true };
  } catch {
    return { storage: {}, lasting: false };
  }
}

function remember({ row, trace_id, criterion }, changes) {
  const key = keyOf({ row, trace_id, criterion });
  const entry = { ...recall(key), row, trace_id, criterion, page: location.pathname, downloaded: false };
  storage[key] = JSON.stringify({ ...entry, ...changes });
}

/** Answers to this queue, and any that were given on this page before its queue changed and never downloaded. */
function answered() {
  const queued = new Set(report.queue.map(keyOf));
  return Object.keys(storage)
    .filter((key) => key.startsWith(PREFIX))
    .map(recall)
    .filter(
      (entry) => entry.label && (queued.has(keyOf(entry)) || (entry.page === location.pathname && !entry.downloaded)),
    );
}

/** Quoted, and defused as tables.py does, so that no cell runs as a formula. */
function csvCell(text = "") {
  const formula = /^'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/.test(text);
  return `"${formula ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

function download() {
  const entries = answered();
  const annotator = storage["judgekit:annotator"];
  const rows = [COLUMNS, ...entries.map((entry) => COLUMNS.map((name) => ({ ...entry, annotator })[name]))];
  const lines = rows.map((cells) => `${cells.map((cell) => csvCell(cell)).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  h("a", { href, download: "labels.csv" }).click();
  entries.forEach((entry) => remember(entry, { downloaded: true }));
}

const downloadButton = () =>
  h("button.primary", { onclick: download, disabled: answered().length ? null : "" }, "Download labels.csv");

function reviewView() {
  const { queue } = report;
  if (!queue.length) {
    return h(
      ".stack",
      h("h1", "Review"),
      h("p.card.muted", "Nothing is waiting for review."),
      answered().length && h("p", downloadButton()),
    );
  }
  const desk = h(".desk");
  const isOpen = (item) => !recall(keyOf(item)).label;
  let at = Math.max(0, queue.findIndex(isOpen));

  function show(index) {
    at = Math.min(Math.max(index, 0), queue.length - 1);
    const background = report.background && card("Background", null, h(".text", report.background));
    desk.replaceChildren(h(".stack", background, transcriptCard(traces.get(queue[at].trace_id))), ballot(queue[at]));
    scrollTo(0, 0);
  }

  function answer(label) {
    remember(queue[at], { label });
    const skipped = queue.findIndex(isOpen);
    show(at === queue.length - 1 && skipped >= 0 ? skipped : at + 1);
  }

  function ballot(item) {
    const given = recall(keyOf(item));
    const left = queue.filter(isOpen).length;
    const field = (title, name, value, save) =>
      h("label", h("small", title), h("input", { name, value, oninput: (event) => save(event.target.value) }));
    const choices = Object.entries(ANSWERS).map(([key, label]) =>
      h("button", { "aria-pressed": label === given.label, onclick: () => answer(label) }, label, h("kbd", key)),
    );
    return h(
      "aside.card.stack.ballot",
      h(".row.apart", h("b", `${at + 1} of ${queue.length}`), h("small", left ? `${left} left` : "All answered")),
      splitBar({ accent: queue.length - left, rest: left }),
      h("div", h("small", dotted(item.criterion, item.trace_id, item.part)), h("h2", item.question)),
      h(".answers", choices),
      field(["Note ", h("kbd", "c")], "note", given.note, (note) => remember(item, { note })),
      h(
        ".answers",
        h("button", { onclick: () => show(at - 1) }, "Back", h("kbd", "←")),
        h("button", { onclick: () => show(at + 1) }, "Skip", h("kbd", "→")),
      ),
      field("Your name", "annotator", storage["judgekit:annotator"], (name) => (storage["judgekit:annotator"] = name)),
      downloadButton(),
      !lasting && h("p.notice.fail", "This browser blocks storage. Download your labels before you close the page."),
      h(
        "small",
        "Verdicts are hidden here, so that your labels are your own. Bring them in with ",
        h("code", "judgekit review import RUN labels.csv"),
        report.queued > queue.length && `. review.csv has ${count(report.queued - queue.length, "more row")}`,
        ".",
      ),
    );
  }

  document.onkeydown = (event) => {
    const key = event.key.toLowerCase();
    if (["enter", "escape"].includes(key) && event.target.matches("input") && !event.isComposing) event.target.blur();
    if (!isShortcut(event) || event.repeat) return;
    if (key in ANSWERS) answer(ANSWERS[key]);
    else if (key === "arrowleft") show(at - 1);
    else if (key === "arrowright") show(at + 1);
    else if (key === "c") desk.querySelector("[name=note]").focus();
    else return;
    event.preventDefault();
  };

  show(at);
  return desk;
}
