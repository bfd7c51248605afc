// All the questions about one trace, with the reviewer's answers, notes, tags and steps at fault.

const CHOICES = report.pairwise
  ? { a: "a", b: "b", t: "tie", u: "unsure" }
  : { y: "yes", n: "no", x: "n/a", u: "unsure" };
/** In milliseconds. The same key or button again within this is a slip, since nobody reads a question so fast. */
const DOUBLE = { keydown: 300, click: 700 };
const isSlip = (event, since) => event.timeStamp - since < DOUBLE[event.detail ? "click" : "keydown"];

const COVERED = "Shown when you come to it.";
const nameOf = (ask) => (ask.item ? `${ask.criterion}, item ${ask.item}` : ask.criterion);
const hasAnswer = (entry) => Boolean(entry) && entry.label !== "cleared";

/**
 * `desk` keeps the answers: `entry(ask)` and `change(item, ask, changes)`.
 * An answer key goes to the question at the cursor, which moves on. Remarks go to the one that was answered last.
 */
function ballotFor(item, trace, desk, onRemark, onQuestion) {
  const asks = item.questions;
  const isOpen = (ask) => !hasAnswer(desk.entry(ask));
  const nextOpen = (from) => [...asks.slice(from), ...asks].find(isOpen) ?? null;
  let cursor = nextOpen(0);
  let subject = cursor ?? asks.at(-1);
  let last = { label: null, at: -Infinity, streak: 0 };
  const questions = h(".questions");
  const remarks = h(".remarks");

  // Where a pair is shown with B first, the first side's button means b.
  const meant = (label) => (item.swapped ? ({ a: "b", b: "a" }[label] ?? label) : label);
  const titled = (label) => (desk.settling ? { a: "A", b: "B" } : { a: "first", b: "second" })[label] ?? label;

  const wordsOf = (ask) => trace?.asked?.[ask.item ? `${ask.criterion}#${ask.item}` : ask.criterion] ?? ask.text;
  /** A question that is filled in from the trace could give away what the one in view hides. */
  const isCovered = (ask) =>
    wordsOf(ask) !== ask.text && ((cursor ?? subject).hide ?? []).some((part) => !ask.hide?.includes(part));

  function answer(ask, label, event) {
    const before = last;
    const streak = event.timeStamp - before.at < TYPING ? before.streak + 1 : 1;
    // Only on a narrow screen does the next question's button come under the finger.
    const mayBeSlip = event.detail ? !isWide() : streak === 2;
    const held = mayBeSlip && before.label === label && isSlip(event, before.at);
    last = { label, at: event.timeStamp, streak, held };
    if (held) return;
    // A third quick key shows that the second was meant. Without it, this answer would go to the wrong question.
    if (before.held && streak === 3 && !event.detail) {
      give(cursor, before.label);
      give(cursor, label);
    } else give(ask, label);
  }

  function give(ask, label) {
    if (!ask) return;
    desk.change(item, ask, { label: meant(label) });
    select(nextOpen(asks.indexOf(ask)), ask);
  }

  function select(next, about = next) {
    const moved = about !== subject;
    [cursor, subject] = [next, about];
    drawQuestions();
    if (moved) drawRemarks();
    questions.querySelector(".current")?.scrollIntoView({ block: "nearest" });
  }

  function question(ask, place) {
    const entry = desk.entry(ask);
    const button = ([key, label]) =>
      h(
        "button",
        {
          "data-focus": `${place} ${label}`,
          "aria-pressed": entry?.label === meant(label),
          onclick: (event) => answer(ask, label, event),
        },
        titled(label),
        ask === cursor && h("kbd", key),
      );
    const extras = dotted(entry?.step != null && `step ${entry.step}`, entry?.tags, entry?.note && `“${entry.note}”`);
    const status = entry?.settled_by
      ? `settled by ${entry.settled_by}`
      : ask.done && !hasAnswer(entry) && "answered already";
    return h(
      `.question.${ask === cursor ? "current" : ""}.${ask === (cursor ?? subject) ? "in-view" : ""}`,
      { role: "group", "aria-labelledby": `question-${place}`, "data-criterion": ask.criterion },
      h(
        ".row.apart",
        h("button.link", { "data-focus": `${place}`, onclick: () => select(ask) }, `${place + 1}. ${nameOf(ask)}`),
        h("small", status),
        hasAnswer(entry) && h("button.link", { "data-focus": `${place} clear`, onclick: () => clear(ask) }, "clear"),
      ),
      h("p.asked", { id: `question-${place}` }, isCovered(ask) ? COVERED : wordsOf(ask)),
      ask.dispute && !isCovered(ask) && opinions(ask.dispute),
      !isCovered(ask) && h(".answers", Object.entries(CHOICES).map(button)),
      extras && ask !== subject && h("small.extras", extras),
    );
  }

  function drawQuestions() {
    onQuestion((cursor ?? subject).hide);
    const chip = (ask, place) =>
      h(
        `button.chip.${isOpen(ask) ? "" : "answered"}`,
        {
          "aria-current": ask === (cursor ?? subject),
          onclick: () => select(ask),
        },
        `${place + 1}${isOpen(ask) ? "" : ` ${titled(meant(desk.entry(ask).label))}`}`,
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
    const [ask, entry] = [subject, desk.entry(subject)];
    const field = (tag, title, name, more, read = (text) => text) => {
      const input = h(tag, { name, ...more });
      input.value = entry?.[name] ?? "";
      input.oninput = () => {
        desk.change(item, ask, { [name]: read(input.value, input) }, name);
        onRemark();
      };
      return h(`label.${name}-field`, h("small", title), input);
    };
    const steps = stepsOf(trace, true).map(([step]) => step ?? 0);
    const lastStep = steps.length ? steps.reduce((a, b) => Math.max(a, b)) : 1e9;
    const whole = (text, input) => {
      const valid = /^\d+$/.test(text) && Number(text) <= lastStep;
      input.ariaInvalid = text && !valid ? "true" : null;
      return valid ? Number(text) : null;
    };
    fillWith(
      remarks,
      field("textarea", [`Note on ${nameOf(ask)} `, h("kbd", ",")], "note", { rows: 2, maxlength: 10000 }),
      field("input", "Tags, with commas", "tags", { list: "tags", maxlength: 500 }),
      !report.pairwise && field("input", ["Step at fault ", h("kbd", "s")], "step", { inputmode: "numeric" }, whole),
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
    if (report.pairwise || Number.isNaN(step)) return;
    desk.change(item, subject, { step: desk.entry(subject)?.step === step ? null : step });
    drawRemarks();
  }

  function write(text = "") {
    remarks.classList.add("shown");
    const note = remarks.querySelector("textarea");
    note.focus();
    note.setRangeText(text, note.value.length, note.value.length, "end");
    if (text) note.oninput();
  }

  const keys = { ",": () => write(), Backspace: () => clear(subject), Delete: () => clear(subject) };
  for (const [key, label] of Object.entries(CHOICES)) keys[key] = (event) => answer(cursor, label, event);
  asks.slice(0, 9).forEach((ask, place) => (keys[place + 1] = () => select(ask)));
  return {
    questions,
    remarks,
    keys,
    point,
    write,
    toggleRemarks: () => (remarks.classList.contains("shown") ? remarks.classList.remove("shown") : write()),
    pointed: () => [desk.entry(subject)?.step, nameOf(subject)],
    place: () => [cursor, subject],
    restore(next = cursor, about = subject) {
      [cursor, subject] = [next, about];
      drawQuestions();
      drawRemarks();
    },
  };
}

const isWide = () => matchMedia("(min-width: 700px)").matches;

function opinions({ people, judge, b_first }) {
  const opinion = ({ name, answer, note, step }) =>
    h("li", h("b", `${name}: ${answer}. `), dotted(step != null && `step ${step}`, note));
  const order = b_first && h("li", "The labelling screen showed B first, so “first” in a note from it means B.");
  return h("ul.opinions", [...people, judge].filter(Boolean).map(opinion), order);
}
