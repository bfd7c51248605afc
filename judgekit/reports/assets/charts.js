// Interval bars, stacked bars and line plots. Every scale runs from 0 to 1.

/** A rate is drawn as a point, or as a hatched stretch while results are open. */
const extent = (rate) => [rate.least ?? rate.rate, rate.most ?? rate.rate];

/** An estimate that is too wide for a single figure is drawn as a stretch. */
function honest(rate) {
  const whole = (round, share) => round((100 * share).toFixed(6)) / 100;
  const range = { least: whole(Math.floor, rate.low), most: whole(Math.ceil, rate.high) };
  return rate.high - rate.low > words.too_wide ? { ...rate, ...range } : rate;
}

function intervalBar(rate, tone = "raw") {
  const place = (from, to) => ({ style: { left: `${from * 100}%`, width: `${(to - from) * 100}%` } });
  const label = `95% interval ${interval(rate)}`;
  return h(
    `.interval.${tone}`,
    { role: "img", "aria-label": label, title: label },
    h(".range", place(rate.low, rate.high)),
    h(rate.least < rate.most ? ".undecided" : ".point", place(...extent(rate))),
  );
}

/** The figure, its bar and its interval on one line. */
const estimate = (rate, tone) =>
  h(`.estimate.${tone ?? ""}`, h("b", between(...extent(rate))), intervalBar(rate, tone), h("small", interval(rate)));

/** Axes with `ticks` of [position, label] along the bottom. `draw` gets the two scales and returns the marks. */
function plot({ width, title, ticks }, draw) {
  const x = (share) => 46 + share * (width - 62);
  const y = (share) => 178 - share * 170;
  return svg(
    "svg.plot",
    { viewBox: `0 0 ${width} 218`, role: "img", "aria-label": title },
    [0, 0.25, 0.5, 0.75, 1].map((share) => [
      svg("line", { x1: x(0), x2: x(1), y1: y(share), y2: y(share) }),
      svg("text.tick", { x: 36, y: y(share) + 4 }, percent(share)),
    ]),
    ticks.map(([at, label]) => svg("text", { x: x(at), y: 196 }, label)),
    svg("text", { x: x(0.5), y: 214 }, title),
    draw(x, y),
  );
}

function trialsPlot(rows) {
  const at = (row) => (row.k - 0.5) / rows.length;
  const ticks = rows.map((row) => [at(row), `${row.k}`]);
  return plot({ width: 500, title: "k, trials of one task", ticks }, (x, y) =>
    [
      ["any_pass", "na"],
      ["all_pass", "accent"],
    ].map(([series, tone]) => {
      const points = (end) => rows.map((row) => [x(at(row)), y(row[series][end])]);
      return svg(
        `g.${tone}`,
        svg("polygon", { points: [...points("least"), ...points("most").reverse()].join(" ") }),
        svg("polyline", { points: points("value").join(" ") }),
        points("value").map(([cx, cy]) => svg("circle", { cx, cy, r: 4.5 })),
      );
    }),
  );
}
