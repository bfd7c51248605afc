// All the questions about one trace, with the reviewer's answers, notes, tags and steps at fault.

const CHOICES = report.pairwise
  ? { a: "a", b: "b", t: "tie", u: "unsure" }
  : { y: "yes", n: "no", x: "n/a", u: "unsure" };

const COVERED = "Shown when you come to it.";
const nameOf = (ask) => (ask.item ? `${ask.criterion}, item ${ask.item}` : ask.criterion);
const hasAnswer = (entry) => Boolean(entry) && entry.label !== "cleared";
const splitTags = (typed) =>
  typed
    .split(",")
    .map((tag) => tag.trim())
    .filter(Boolean);

/**
 * `desk` keeps the answers: `entry(ask)` and `change(item, ask, changes)`.
 * One question is highlighted, and answers, notes, tags and steps all go to that one.
 * `onPass` is called when a trace whose failure would have needed explaining is passed, and nothing else is asked.
 */
function ballotFor(item, trace, desk, onRemark, onQuestion, onPass) {
  const asks = item.questions;
  const isOpen = (ask) => !hasAnswer(desk.entry(ask));
  const nextOpen = (ask) => [...asks.slice(asks.indexOf(ask)), ...asks].find(isOpen) ?? ask;
  let current = asks.find(isOpen) ?? asks.at(-1);
  /** The highlight moves on from an answer, and comes back to it if a note is typed next. */
  let justAnswered = null;
  /** Where one question shows at a time, its buttons take turns between two rows, so a double tap answers once. */
  let inUpperRow = false;
  const notice = h("p.notice.open", { role: "status" });
  const questions = h(".questions");
  const remarks = h(".remarks");

  // Where a pair is shown with B first, the first side's button means b.
  const meant = (label) => (item.swapped ? ({ a: "b", b: "a" }[label] ?? label) : label);
  const titled = (label) => (desk.settling ? { a: "A", b: "B" } : { a: "first", b: "second" })[label] ?? label;

  const wordsOf = (ask) => trace?.asked?.[ask.item ? `${ask.criterion}#${ask.item}` : ask.criterion] ?? ask.text;
  /** A question that is filled in from the trace could give away what the one in view hides. */
  const isCovered = (ask) =>
    wordsOf(ask) !== ask.text && (current.hide ?? []).some((part) => !ask.hide?.includes(part));

  const answerOf = (ask) => (isOpen(ask) ? "" : titled(meant(desk.entry(ask).label)));

  function answer(ask, label) {
    // A changed answer stays in view, since its key may be the first letter of a note.
    const finishes = asks.length === 1 && isOpen(ask) && label === ask.passes && !desk.settling;
    desk.change(item, ask, { label: meant(label) });
    const next = nextOpen(ask);
    if (next !== ask) inUpperRow = !inUpperRow;
    highlight(next, ask);
    if (finishes) onPass();
  }

  const fails = (ask) => ask.passes && desk.entry(ask)?.label === (ask.passes === "yes" ? "no" : "yes");
  const kindsOf = (ask) => (fails(ask) ? Object.keys(ask.kinds) : []);
  const tagsOf = (ask) => splitTags(desk.entry(ask)?.tags ?? "");

  function toggleKind(ask, kind) {
    const tags = tagsOf(ask);
    const changed = tags.includes(kind) ? tags.filter((tag) => tag !== kind) : [...tags, kind];
    desk.change(item, ask, { tags: changed.join(", ") });
    highlight(ask, justAnswered);
  }

  /** Digits choose among the questions or, where there is only one, among its kinds. */
  function kindButtons(ask, place) {
    const button = (kind, number) =>
      h(
        "button",
        {
          "data-focus": `${place} kind ${number}`,
          "aria-pressed": tagsOf(ask).includes(kind),
          title: ask.kinds[kind],
          onclick: () => toggleKind(ask, kind),
        },
        kind,
        asks.length === 1 && number < 9 && h("kbd", `${number + 1}`),
      );
    const hint = h("small", "Type why it fails. If you like, mark what it fails on:");
    return h(".kinds", { role: "group", "aria-label": "The kind of failure" }, hint, kindsOf(ask).map(button));
  }

  function highlight(ask, answered = null) {
    [current, justAnswered] = [ask, answered];
    notice.textContent = "";
    drawQuestions();
    const showsOne = !questions.querySelector(".question:not(.current)")?.offsetParent;
    if (showsOne) questions.parentElement.scrollTop = 0;
    // If a box lost the focus in the middle of a note, the rest would be taken for shortcuts.
    keepingFocus(remarks, drawRemarks);
  }

  /** Not after a click on an answer, where scrolling could bring another question's button under the pointer. */
  const reveal = () => questions.querySelector(".current").scrollIntoView({ block: "nearest" });

  function select(ask, answered) {
    highlight(ask, answered);
    reveal();
  }

  function question(ask, place) {
    const entry = desk.entry(ask);
    const button = ([key, label]) =>
      h(
        "button",
        {
          "data-focus": `${place} ${label}`,
          "aria-pressed": entry?.label === meant(label),
          onclick: () => answer(ask, label),
        },
        titled(label),
        ask === current && h("kbd", key),
      );
    const extras = dotted(entry?.step != null && `step ${entry.step}`, entry?.tags, entry?.note && `“${entry.note}”`);
    const status = entry?.settled_by
      ? `settled by ${entry.settled_by}`
      : ask.done && !hasAnswer(entry) && "answered already";
    const lastAnswer = justAnswered && `${nameOf(justAnswered)}: ${answerOf(justAnswered)}`;
    return h(
      `.question.${ask === current ? "current" : ""}`,
      { role: "group", "aria-labelledby": `question-${place}`, "data-criterion": ask.criterion },
      h(
        ".row.apart",
        h("button.link", { "data-focus": `${place}`, onclick: () => select(ask) }, `${place + 1}. ${nameOf(ask)}`),
        h("small", ask === justAnswered && ask !== current ? "type to add a note" : status),
        hasAnswer(entry) && h("button.link", { "data-focus": `${place} clear`, onclick: () => clear(ask) }, "clear"),
      ),
      h("p.asked", { id: `question-${place}` }, isCovered(ask) ? COVERED : wordsOf(ask)),
      ask.dispute && !isCovered(ask) && opinions(ask.dispute),
      !isCovered(ask) &&
        h(
          `.answer-rows.${inUpperRow ? "upper" : ""}`,
          asks.length > 1 && ask === current && h("small.last-answer", lastAnswer),
          h(".answers", Object.entries(CHOICES).map(button)),
        ),
      fails(ask) && kindButtons(ask, place),
      extras && ask !== current && h("small.extras", extras),
    );
  }

  function drawQuestions() {
    onQuestion(current.hide);
    const chip = (ask, place) =>
      h(
        `button.chip.${isOpen(ask) ? "" : "answered"}`,
        { "aria-current": ask === current, onclick: () => select(ask) },
        `${place + 1} ${answerOf(ask)}`,
      );
    keepingFocus(questions, () =>
      fillWith(
        questions,
        asks.length > 1 && h(".chips", { role: "group", "aria-label": "Questions by number" }, asks.map(chip)),
        asks.map(question),
      ),
    );
  }

  function drawRemarks() {
    const [ask, entry] = [current, desk.entry(current)];
    const field = (tag, title, name, more, read = (input) => input.value) => {
      const input = h(tag, { name, "data-focus": name, ...more });
      input.value = entry?.[name] ?? "";
      input.oninput = () => {
        desk.change(item, ask, { [name]: read(input) }, name);
        onRemark();
      };
      return h(`label.${name}-field`, h("small", title), input);
    };
    // On the way to 999 the box holds 9, so a refusal puts back the step that was there before.
    let stepBefore;
    const stepBox = { inputmode: "numeric", onfocus: () => (stepBefore = desk.entry(ask)?.step ?? null) };
    const readStep = (input) => {
      const text = input.value.trim();
      const refused = text !== "" && !(/^\d{1,9}$/.test(text) && hasStep(trace, Number(text)));
      input.ariaInvalid = refused ? "true" : null;
      desk.refuse(refused ? `This trace has no step ${text.slice(0, 12)}.` : null);
      if (refused) return stepBefore;
      return text ? Number(text) : null;
    };
    desk.refuse(null);
    fillWith(
      remarks,
      field("textarea", ["Note on ", h("b", nameOf(ask))], "note", { rows: 2, maxlength: 10000 }),
      field("input", "Tags, with commas", "tags", { list: "tags", maxlength: 500 }),
      !report.pairwise && field("input", ["Step at fault ", h("kbd", "s")], "step", stepBox, readStep),
      h(
        "datalist",
        { id: "tags" },
        desk.tags().map((value) => h("option", { value })),
      ),
    );
    onRemark();
  }

  function clear(ask) {
    if (!isOpen(ask)) desk.change(item, ask, { label: "cleared" });
    select(ask);
  }

  function point(step) {
    if (Number.isNaN(step)) return;
    desk.change(item, current, { step: desk.entry(current)?.step === step ? null : step });
    select(current);
  }

  function openNote() {
    remarks.classList.add("shown");
    const note = remarks.querySelector("textarea");
    note.focus();
    note.setSelectionRange(note.value.length, note.value.length);
    return note;
  }

  /** For a note begun from the keyboard. It says where the typing went, since that may not be what was meant. */
  function write(text = "") {
    select(justAnswered ?? current);
    const note = openNote();
    const state = isOpen(current) ? "which has no answer yet" : `which you answered “${answerOf(current)}”`;
    notice.textContent = `This note is on ${nameOf(current)}, ${state}. Enter ends it, and Undo takes it back.`;
    if (!text) return;
    note.setRangeText(/\S$/.test(note.value) ? ` ${text}` : text, note.value.length, note.value.length, "end");
    note.oninput();
  }

  /** The highlight moves on from an answered question, or the next key would replace its answer. */
  function endRemarks() {
    remarks.classList.remove("shown");
    remarks.closest(".ballot").focus({ preventScroll: true });
    select(nextOpen(current));
  }

  const clearLast = () => clear(justAnswered ?? current);
  const keys = { ",": () => write(), Backspace: clearLast, Delete: clearLast };
  for (const [key, label] of Object.entries(CHOICES)) {
    keys[key] = () => {
      answer(current, label);
      reveal();
    };
  }
  asks.slice(0, 9).forEach((ask, place) => (keys[place + 1] = () => select(ask)));
  if (asks.length === 1) {
    const kinds = Object.keys(current.kinds ?? {}).slice(0, 9);
    kinds.forEach((kind, place) => (keys[place + 1] = () => fails(current) && toggleKind(current, kind)));
  }
  return {
    questions,
    remarks,
    notice,
    keys,
    point,
    write,
    endRemarks,
    toggleRemarks: () => (remarks.classList.contains("shown") ? endRemarks() : openNote()),
    pointed: () => [desk.entry(current)?.step, nameOf(current)],
    current: () => current,
    justAnswered: () => justAnswered,
    select,
  };
}

/** Steps count from 1. A shortened trace lacks some from its middle, and with no transcript any step may exist. */
function hasStep(trace, step) {
  const shown = stepsOf(trace, true).map(([number]) => number);
  if (step < 1) return false;
  if (!shown.length) return true;
  return trace.evidence ? shown.some((number) => number >= step) : shown.includes(step);
}

function opinions({ people, judge, b_first }) {
  const opinion = ({ name, answer, note, step }) =>
    h("li", h("b", `${name}: ${answer}. `), dotted(step != null && `step ${step}`, note));
  const order = b_first && h("li", "The labelling screen showed B first, so “first” in a note from it means B.");
  return h("ul.opinions", [...people, judge].filter(Boolean).map(opinion), order);
}
