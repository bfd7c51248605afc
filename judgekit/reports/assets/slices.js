// The pass rate by model, tag, configuration and metadata.

function slicesView() {
  const cards = Object.entries(report.slices).map(([field, slices]) => {
    const rows = slices.map(({ value, raw }) => [
      h("a", { href: link("traces", { field, value }) }, h("b", value || "(empty)")),
      number(raw.n),
      estimate(raw),
    ]);
    return h(".slice", card(field, null, table("", ["", "#traces", report.pairwise ? "A wins" : "pass rate"], rows)));
  });
  return h(".stack",
    h("header", h("h1", "Slices"), h("p.muted", `Raw rates, each a range while outcomes are open. ${words.covers}`)),
    cards.length ? h(".grid", cards) : h("p.card.muted", "No model, tag or metadata tells these traces apart."),
    h("small", words.unsliced));
}
