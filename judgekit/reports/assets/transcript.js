// A trace's transcript, with its search box and its policy, the same for reading and for labelling.

const HIDDEN = "(hidden from this question)";
/** By the heading that it stands under, each part that a question may hide. */
const PARTS = {
  tools: "tools",
  "reference answer": "reference",
  context: "context",
  "why it ended": "ending",
  "final answer": "answer",
  system: "system",
};

/** A shortened trace holds its steps by place, and those that verdicts cite apart. */
const stepsOf = (trace, blind) => Object.values({ ...trace?.steps, ...(blind ? {} : trace?.evidence) });

/**
 * With no `cites` it gives away nothing of any verdict. A cite is {step, quote, tone, title, text}.
 * `point` is called with a step that the reader marks as the one at fault.
 */
function transcriptOf(trace, { cites, point, swapped, sideNames = ["Run A", "Run B"] } = {}) {
  const taken = stepsOf(trace, !cites);
  const body = h(".steps");
  const tally = h("small", { role: "status" });
  const state = { sought: null, recorded: false, hit: -1, pointed: [], hidden: [] };
  const rows = () => [...body.querySelectorAll(".step[data-step]")];

  const said = taken.some(([, , text]) => text.includes(trace.request));
  const given = [
    ["tools", trace?.tools],
    ["task", !said && trace?.request],
    ["reference answer", trace?.reference],
    ["context", trace?.context],
  ];
  const beside = (parts) => parts.filter(([, text]) => text).map((entry) => [null, ...entry]);
  const partOf = ([step, speaker]) => (step != null && step === trace.answer_step ? "answer" : PARTS[speaker]);
  const visible = (some) =>
    some.map((entry) => (state.hidden.includes(partOf(entry)) ? [entry[0], entry[1], HIDDEN] : entry));

  function draw() {
    const steps = visible([...beside(given), ...taken]);
    // The two runs of a pair number their steps alike, so only the quote can say which is meant.
    const citing = ([step, , text, result]) =>
      (cites ?? []).filter(
        (cite) =>
          step != null &&
          cite.step === step &&
          (!report.pairwise || (cite.quote && `${text}\n${result}`.includes(cite.quote))),
      );
    const some = (chosen) => chosen.map((step) => stepRow(step, citing(step), trace.images, state, point));
    fillWith(body, report.pairwise ? pairOfRuns(steps, some, swapped, sideNames) : some(steps));
    body.append(...some(visible(beside([["why it ended", trace?.ending]]))));
    if (!taken.length) body.append(h("p.muted", "No transcript of this trace is stored here. Look it up by its id."));
    showPointed(...state.pointed);
  }

  /** `about` names the question that a mark would go to. */
  function showPointed(step, about) {
    state.pointed = [step, about];
    for (const row of rows()) {
      row.classList.toggle("pointed", row.dataset.step === `${step}`);
      const button = row.querySelector(".at-fault");
      button?.setAttribute("aria-pressed", row.dataset.step === `${step}`);
      button?.replaceChildren(`${row.dataset.step === `${step}` ? "at fault" : "mark"} for ${about}`);
    }
  }

  function nextHit(move) {
    const hits = [...body.querySelectorAll("mark.found")].filter((hit) => !hit.previousSibling?.matches?.(".found"));
    hits[state.hit]?.classList.remove("current");
    state.hit = (state.hit + move + hits.length) % hits.length;
    hits[state.hit]?.classList.add("current");
    hits[state.hit]?.scrollIntoView({ block: "center" });
    tally.textContent = state.sought ? (hits.length ? `${state.hit + 1} of ${hits.length}` : "not found") : "";
  }

  function goTo(row) {
    row?.focus({ preventScroll: true });
    row?.scrollIntoView();
    return row;
  }

  /** The step that has the focus, or else the first whose start is in sight. */
  function current() {
    const focused = rows().find((row) => row.contains(document.activeElement));
    return focused ?? rows().find((row) => row.getBoundingClientRect().top >= 0);
  }

  const find = h("input", {
    type: "search",
    placeholder: "Find",
    "aria-label": "Find in this trace",
    oninput: () => {
      Object.assign(state, { sought: searchPattern(find.value), hit: -1 });
      draw();
      nextHit(1);
    },
    onkeydown: (event) => event.key === "Enter" && nextHit(event.shiftKey ? -1 : 1),
  });
  const policy = policyDialog(taken, state);
  const asRecorded = h("input", {
    type: "checkbox",
    onchange: () => {
      state.recorded = asRecorded.checked;
      draw();
    },
  });
  draw();
  return {
    tools: h(".tools", find, tally, policy && h("button", { onclick: () => policy.show() }, "Policy", h("kbd", "?"))),
    element: h(
      "section.card.transcript",
      { "aria-label": "Transcript" },
      trace?.gaps?.length && h("p.notice.open", `This trace is incomplete: ${trace.gaps.join("; ")}.`),
      trace?.evidence &&
        h("p.notice.open", "This trace is shortened to fit the page. `judgekit view` shows more of it."),
      body,
      h("label.row", asRecorded, h("small", "Show text and JSON exactly as recorded")),
      policy?.dialog,
    ),
    showPointed,
    hide(parts = []) {
      if (`${parts}` === `${state.hidden}`) return;
      state.hidden = parts;
      draw();
    },
    goTo: (step) => goTo(rows().find((row) => row.dataset.step === `${step}`)),
    currentStep: () => Number(current()?.dataset.step),
    keys: {
      "/": () => find.focus(),
      "?": () => policy?.show(),
      "]": () => goTo(rows()[rows().indexOf(current()) + current()?.contains(document.activeElement)]),
      "[": () => goTo(rows()[rows().indexOf(current()) - 1]),
    },
  };
}

/** It opens over the transcript, so that the reader keeps their place. */
function policyDialog(steps, state) {
  const instructions = steps.filter(([, speaker]) => speaker === "system");
  const parts = () =>
    [
      ["Background from the rubric", report.background],
      ...instructions.map(([, , text]) => [
        "The agent's instructions",
        state.hidden.includes("system") ? HIDDEN : text,
      ]),
    ].filter(([, text]) => text);
  if (!parts().length) return null;
  const body = h(".stack");
  const draw = (words) => {
    const options = { sought: searchPattern(words), keep: Infinity };
    fillWith(
      body,
      parts().map(([title, text]) => h("div", h("h2", title), prose(".text", emphasised(text), options))),
    );
    body.querySelector("mark")?.scrollIntoView({ block: "center" });
  };
  const dialog = h(
    "dialog",
    { "aria-label": "Policy", onclick: (event) => event.target === dialog && dialog.close() },
    h(
      ".tools",
      h("input", {
        type: "search",
        placeholder: "Find in the policy",
        "aria-label": "Find in the policy",
        oninput: (event) => draw(event.target.value),
      }),
      h("button", { onclick: () => dialog.close() }, "Close", h("kbd", "Esc")),
    ),
    body,
  );
  const show = () => {
    dialog.showModal();
    draw(dialog.querySelector("input").value);
  };
  return { dialog, show };
}

/** A pair is stored as one trace: the event "Run A", its steps, the event "Run B", its steps, and both answers. */
function pairOfRuns(steps, rows, swapped, names) {
  const [a, b] = ["Run A", "Run B"].map((title) =>
    steps.findIndex(([, speaker, text]) => speaker === "event" && text === title),
  );
  if (b < 0) return rows(steps);
  const answers = /^A: ([\s\S]*?)\n\nB: ([\s\S]*)$/.exec(steps.at(-1)[2])?.slice(1) ?? [];
  const sides = [steps.slice(a + 1, b), steps.slice(b + 1, -1)].map((own, side) =>
    !answers[side] || own.some(([, , text]) => text.includes(answers[side]))
      ? own
      : [...own, [null, "final answer", answers[side]]],
  );
  const toOther = (side) =>
    h(
      "button.link.narrow-only",
      { onclick: () => shown[1 - side].scrollIntoView() },
      `${names[1 - side]} ${"↓↑"[side]}`,
    );
  const shown = (swapped ? sides.reverse() : sides).map((own, side) =>
    h(".run", h(".row.apart", h("h2", names[side]), toOther(side)), rows(own)),
  );
  return [rows(steps.slice(0, a)), h(".sides", shown)];
}

function stepRow([step, speaker, text, result], cites, images, { sought, recorded } = {}, point = null) {
  const role = ["agent", "user", "system"].find((name) => speaker.startsWith(name)) ?? "";
  const marks = { quoted: quotePattern(cites.map((cite) => cite.quote)), sought };
  const readable = (source, asCall) => {
    const laidOut = recorded ? source : asCall ? outlinedCall(source) : outline(source);
    return laidOut == null ? emphasised(source) : { text: laidOut };
  };
  const fault = { tabindex: -1, onclick: () => point(step) };
  return h(
    `.step.${role}.${result == null ? "" : "call"}.${cites.length ? `cited.${cites[0].tone}` : ""}`,
    { "data-step": step, tabindex: -1 },
    h("small", step != null && `${step}`),
    h(
      "div",
      h(".row.apart", h("b.speaker", speaker), point && step != null && h("button.at-fault", fault)),
      cites.map((cite) => h(`p.cite.${cite.tone}`, badge(cite.tone, cite.title), " ", cite.text)),
      prose(".text", readable(text, result != null), {
        ...marks,
        keep: role === "system" || speaker === "tools" ? 3 : 30,
      }),
      result != null &&
        prose(".text.result", recorded || !outline(result) ? { text: result } : readable(result), {
          ...marks,
          keep: 24,
        }),
      images?.[step]?.map((src) => h("img", { src, alt: `An image from step ${step}` })),
    ),
  );
}
