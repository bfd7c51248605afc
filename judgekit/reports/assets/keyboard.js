// The labelling screen's keys. Some letters answer questions, so words typed with no box in focus must be told from them.

/** In milliseconds. Keys that come this close together are one word, whoever types them. */
const TYPING = 400;
/** A slower typist's pace shows after this many letters. A gap within the word is at most UNEVEN times that pace. */
const LETTERS_FOR_PACE = 3;
const UNEVEN = 1.5;

const KEYS_HELP = [
  [Object.keys(CHOICES).join(" "), "Answer the marked question"],
  ["1 to 9", "Go to a question"],
  ["Enter", "Go to the next unfinished trace"],
  ["← →", "Go to the trace before or after"],
  ["Comma", "Write a note on the question just answered; Enter ends it"],
  ["] [ s", "Move down and up the steps, and mark one as at fault"],
  ["Backspace", "Clear the answer"],
  ["Ctrl-Z", "Undo"],
  ["/ ?", "Find in the trace, and show the policy"],
];

/** `checkpoint` returns a function that takes back whatever happens after it. `write` adds text to the note. */
function listenToKeys(keys, { checkpoint, write, undo, panel }) {
  let strokes = [];
  let word = null;

  /** Where the word that reaches `place` began, if no gap in it is longer than this. */
  function startOf(place, gap) {
    while (place > 0 && strokes[place].at - strokes[place - 1].at <= gap) place--;
    return place;
  }

  function moveToNote(start, event) {
    strokes[start].takeBack();
    write(
      strokes
        .slice(start)
        .map(({ key }) => key)
        .join("")
        .trimStart(),
    );
    event.preventDefault();
  }

  function followWord(event) {
    if (event.key.length > 1 || event.ctrlKey || event.metaKey) return ([strokes, word] = [[], null]);
    if (strokes.push({ key: event.key, at: event.timeStamp }) - word.known < LETTERS_FOR_PACE) return;
    const pace = (event.timeStamp - strokes[word.known].at) / (LETTERS_FOR_PACE - 1);
    const start = startOf(word.start, Math.min(UNEVEN * pace, 3 * TYPING));
    if (start < word.start) moveToNote(start, event);
    [strokes, word] = [[], null];
  }

  document.onkeydown = (event) => {
    if (event.key === "Shift" || document.querySelector("dialog[open]")) return;
    if (isTyping()) {
      if (word) followWord(event);
      const ends =
        event.key === "Escape" || (event.key === "Enter" && !event.shiftKey && event.target.type !== "search");
      if (!ends || event.isComposing) return;
      event.preventDefault();
      return panel.focus({ preventScroll: true });
    }
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const isLetter = /^\p{L}$/u.test(key) && isShortcut(event);
    // A note may begin with a number, or with a word of one letter.
    const isStroke = isLetter || /^[\d ]$/.test(key);
    if (word || !isStroke) [strokes, word] = [[], null];
    if (key === "z" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      return undo();
    }
    if (!isShortcut(event) || event.repeat || (key === "Enter" && event.target.matches("button, a, summary"))) return;
    if (isStroke) strokes.push({ key: event.key, at: event.timeStamp, takeBack: checkpoint() });
    if (keys[key]) {
      keys[key](event);
      event.preventDefault();
    } else if (isLetter) {
      word = { known: strokes.length - 1, start: startOf(strokes.length - 1, TYPING) };
      moveToNote(word.start, event);
    }
  };
}
