// The labelling screen's keys. A shortcut acts at once, and any other character starts a note. Speed plays no part.

const KEYS_HELP = [
  [Object.keys(CHOICES).join(" "), "Answer the highlighted question, or change its answer"],
  ["1 to 9", "Highlight a question or, where there is only one, choose the kind of failure"],
  ["Enter", "Go to the next unfinished trace"],
  ["← →", "Go to the trace before or after"],
  ["Comma", "Write a note; Enter ends it. Straight after an answer, the highlight goes back to that question"],
  ["] [ s", "Move down and up the steps, and mark one as at fault for the highlighted question"],
  ["Backspace", "Clear the answer just given, or else the highlighted one"],
  ["Ctrl-Z", "Undo"],
  ["/ ?", "Find in the trace, and show the policy"],
];

/**
 * `n` `never` and `n` `n` `ever` are the same keys, and only spelling tells them apart. These are the common ways for
 * a note to open with an answer key. A space marks the end of a word, so that `n` `extra` is not read as "next".
 */
const OPENINGS = (
  report.pairwise
    ? "agent,answer,better,both ,but ,that ,the ,they ,this ,tone ,too ,unclear,user "
    : "name ,need,neither,never ,next ,no ,nonsense,nope,not ,nothing,number,succe,sugg,summ,supp,sure ,system," +
      "unable,unclear,under,unhelp,unknown,unnec,unsafe,unsupp,unsure,until,unverif,update,upset,used,useless,user ," +
      "uses ,using ,yes ,yet ,you ,your"
).split(",");

/** `checkpoint` returns a function that takes back whatever happens after it. */
function listenToKeys(keys, { ballot, checkpoint, undo, isBusy }) {
  /** The letters and digits that have acted as shortcuts, one after the other. They may yet turn out to be a word. */
  let strokes = [];
  /** The first word of a note that began with no comma, while it is being typed. */
  let word = "";

  const lettersFrom = (start) => strokes.slice(start).reduce((text, { key }) => text + key, "");

  function startOver() {
    [strokes, word] = [[], ""];
  }

  /** Takes back the strokes from `start` on, and writes them in the note before `text`. */
  function moveToNote(start, text) {
    word = lettersFrom(start) + text;
    strokes.splice(start)[0]?.takeBack();
    ballot.write(word.trimStart());
  }

  /** A key that only replaced the answer before it counts as a letter, as do `s` and digits. */
  function startWord(character) {
    const isNewAnswer = ({ answered }, place) =>
      answered && !strokes.slice(0, place).some((earlier) => earlier.answered === answered);
    moveToNote(strokes.findLastIndex(isNewAnswer) + 1, character);
    if (character === " ") startOver();
  }

  function followWord(event) {
    const isLetter = /^\p{L}$/u.test(event.key);
    const spelt = word + (isLetter ? event.key : " ");
    const start = strokes.findIndex((_, place) => OPENINGS.some((one) => (lettersFrom(place) + spelt).startsWith(one)));
    if (start >= 0) moveToNote(start, word);
    if (isLetter && start < 0) word = spelt;
    else startOver();
  }

  function inBox(event) {
    if (word) followWord(event);
    const ends = event.key === "Escape" || (event.key === "Enter" && !event.shiftKey && event.target.type !== "search");
    if (!ends || event.isComposing) return;
    event.preventDefault();
    if (event.key === "Enter" && event.target.ariaInvalid) return;
    if (event.target.type === "search") event.target.blur();
    else ballot.endRemarks();
  }

  function shortcut(key, event) {
    const isAnswer = key in CHOICES;
    if (/^[a-z\d]$/.test(key)) strokes.push({ key, takeBack: checkpoint(), answered: isAnswer && ballot.current() });
    else startOver();
    keys[key](event);
  }

  // An answer given with the mouse can be followed by a word too.
  document.onclick = () => {
    startOver();
    const answered = ballot.justAnswered();
    if (answered) strokes.push({ key: "", takeBack: checkpoint(), answered });
  };

  document.onkeydown = (event) => {
    if (event.key === "Shift" || document.querySelector("dialog[open]")) return;
    if (isTyping()) return inBox(event);
    const key = event.key.length === 1 && event.getModifierState("CapsLock") ? event.key.toLowerCase() : event.key;
    const isUndo = key === "z" && (event.ctrlKey || event.metaKey);
    const pressesControl = ["Enter", " "].includes(key) && event.target.matches("button, a, summary");
    const scrolls = key === " " && !strokes.some(({ answered }) => answered);
    const isOurs = isShortcut(event) && (key in keys || key.length === 1) && !pressesControl && !scrolls;
    if (!isOurs && !isUndo) return startOver();
    event.preventDefault();
    if (event.repeat || isBusy()) return;
    // No word has a capital in its middle, and a digit before a letter has chosen a question.
    const followsDigit = /\d/.test(strokes.at(-1)?.key) && /\p{L}/u.test(key);
    if (isUndo || word || followsDigit || /^\p{Lu}$/u.test(key)) startOver();
    if (isUndo) undo();
    else if (key in keys) shortcut(key, event);
    else startWord(event.key);
  };
}
