// The pass rate by model, tag, configuration and metadata.

function slicesView() {
  const cards = Object.entries(report.slices)
    .sort(([, a], [, b]) => a.length - b.length)
    .map(([field, slices]) => {
      const rows = slices.map(({ value, raw, failed }) => [
        h("a", { href: link("traces", { field, value }) }, h("b", value || "(empty)")),
        number(raw.n),
        number(failed),
        [h("small.narrow-only", words.rate), estimate(raw)],
      ]);
      const titles = ["", "#traces", `#${words.outcomes[words.results[1]]}`, words.rate];
      const lacking = field !== "tag" && summary.sampled - slices.reduce((sum, { raw }) => sum + raw.n, 0);
      return card(field, lacking && `Not recorded for ${count(lacking, "trace")}.`, table("", titles, rows));
    });
  return h(
    ".stack",
    h("header", h("h1", "Slices"), h("p.muted", `Raw rates, each a range while outcomes are open. ${words.covers}`)),
    cards.length ? h(".grid.slices", cards) : h("p.card.muted", "No model, tag or metadata tells these traces apart."),
    h("small", words.unsliced),
  );
}
