// A page that is only a file keeps answers in the browser, by run and by reviewer, until they are downloaded.

const traces = new Map(report.traces.map((trace) => [trace.id, trace]));

// Each answer has an entry of its own, so that two tabs cannot overwrite each other's work.
const answersKey = (name) => `judgekit:${report.run_id}:answer:${JSON.stringify(nameKey(name))}:`;
const answersOf = (name) => storedUnder(answersKey(name)).map(([, entry]) => entry);

const source = {
  trace: async (id) => traces.get(id),
  take: async (id) => traces.get(id),
  claim: async () => true,
  savedWords: "Kept in this browser",

  async work(name, settling) {
    const answers = answersOf(name).filter((entry) => Boolean(entry.settled_by) === settling);
    return structuredClone({ work: report.work, disputes: report.disputes, answers });
  },

  save(entry, changed, _typed, done) {
    const key = `${answersKey(entry.settled_by || entry.annotator)}${entry.annotator === "gold"}:${entry.row}`;
    try {
      storage[key] = JSON.stringify(withChanges(storage[key], entry, [...changed, "sample"]));
      done(
        storage instanceof Storage ? null : "This browser keeps nothing. Press Send back before you close the page.",
      );
    } catch {
      done("Not kept: this browser's storage is full. Press Send back to download the rest.");
    }
  },

  sendBack(name) {
    const file = labelFileName(name);
    const press = h(
      "button.primary",
      { onclick: () => downloadLabels(answersOf(name), file), disabled: answersOf(name).length ? null : "" },
      "Download my answers",
    );
    return h(
      ".stack",
      h("p", "Your answers are only in this browser until you send them back:"),
      h(
        "ol",
        h("li", press),
        h("li", "Find ", h("b", file), " in your Downloads folder. You need not open it."),
        h("li", "Attach it to a message to the person who sent you this page."),
      ),
      h("p", "You can go on later, and send it again. The new file holds all your answers."),
      h("small", "They bring it in with ", h("code", `judgekit review import RUN ${file}`), "."),
    );
  },
};
