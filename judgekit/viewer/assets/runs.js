// The runs of the folder, newest first.

const runs = report.runs.toSorted((a, b) => (b.created ?? "").localeCompare(a.created ?? ""));

function runCard({ name, problem, summary: run, words: said, created }) {
  const address = `run?${new URLSearchParams({ run: name })}`;
  if (problem) return card(name, null, h("p.notice.fail", problem));
  const raw = said.settled?.[1] ?? (run.raw && `${said.rate} ${between(run.raw.least, run.raw.most)}`);
  const [tone, standing] = said.standing;
  return card(
    h("a.link", { href: address }, name),
    dotted(
      said.size,
      `${run.provenance.rubric} rubric`,
      new Date(created).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" }),
    ),
    h(
      ".stack.close",
      h("p", dotted(raw, said.corrected_rate && `corrected ${said.corrected_rate}`)),
      splitBar(run.outcomes),
      h(
        ".row.apart",
        badge(tone, run.provenance.judges.length ? `Judge: ${standing.toLowerCase()}` : standing),
        run.sample_left && h("a.link", { href: `${address}#review` }, `Label ${count(run.sample_left, said.noun)}`),
      ),
    ),
  );
}

fillWith(
  document.querySelector("nav"),
  h("a", { href: "runs", "aria-current": "page" }, "Runs"),
  h("a", { href: "trends" }, "Trends"),
);
fillWith(
  document.querySelector("main"),
  h(".stack", h("h1", "Runs", h("small", ` in ${report.folder}/`)), h(".grid.runs", runs.map(runCard))),
);
