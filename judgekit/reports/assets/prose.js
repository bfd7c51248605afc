// A step's text made easy to read: Markdown emphasis, JSON as an outline, and marks on quoted or sought words.

const STYLES = { b: 1, code: 2, mark: 4, "mark.found": 8 };

/** The text without its Markdown signs, and the style of each character that is left. */
function emphasised(source) {
  const spans = [];
  let [text, from] = ["", 0];
  for (const found of source.matchAll(
    /^#{1,6} +(.+)$|\*\*(\S(?:[^*\n]{0,300}\S)?)\*\*|(?<!`)`([^`\n]{1,300})`(?!`)/gm,
  )) {
    const inner = found[1]?.replaceAll("**", "") ?? found[2] ?? found[3];
    text += source.slice(from, found.index);
    spans.push([text.length, text.length + inner.length, found[3] ? STYLES.code : STYLES.b]);
    text += inner;
    from = found.index + found[0].length;
  }
  return { text: text + source.slice(from), spans };
}

/** JSON as indented lines, or null for anything else. Numbers keep their digits, which parsing would round. */
function outline(source) {
  if (!/^\s*[[{]/.test(source)) return null;
  try {
    const quoted = source.replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g, (token) =>
      token[0] === '"' ? token : `"${token}"`,
    );
    JSON.parse(source);
    return lines(JSON.parse(quoted)).join("\n");
  } catch {
    return null;
  }
}

function lines(value) {
  const nested = (item) => item !== null && typeof item === "object";
  if (!nested(value)) return value === "" ? ['""'] : String(value).split("\n");
  const list = Array.isArray(value);
  const entries = Object.entries(value);
  if (!entries.length) return [list ? "[]" : "{}"];
  return entries.flatMap(([key, item]) => {
    const inner = lines(item);
    const indented = inner.map((line) => `  ${line}`);
    // A short record in a list takes one line, so that the fields after a long list stay in sight.
    const flat = nested(item) && !Array.isArray(item) && Object.values(item).every((part) => !nested(part));
    if (list && flat && inner.join("  ").length <= 110) return [`- ${inner.join("  ")}`];
    if (list) return [`- ${inner[0]}`, ...indented.slice(1)];
    return nested(item) && Object.keys(item).length
      ? [`${key}:`, ...indented]
      : [`${key}: ${inner[0]}`, ...indented.slice(1)];
  });
}

/** A call is its last line, `name({…})`, after anything that the agent said with it. */
function outlinedCall(source) {
  const open = source.indexOf("(", source.lastIndexOf("\n") + 1);
  const args = open > 0 && outline(source.slice(open + 1, -1));
  return args && args !== "{}" ? `${source.slice(0, open)}\n${args.replace(/^/gm, "  ")}` : source;
}

/** Judges change case and punctuation, and leave words out with an ellipsis, so only a quote's words are matched. */
function quotePattern(quotes) {
  const pieces = quotes
    .flatMap((quote) => quote?.replace(/\\[nt]/g, " ").split(/…|\.{3}/) ?? [])
    .map((piece) =>
      piece
        .match(/[\p{L}\p{N}]+/gu)
        ?.slice(0, 80)
        .join("[^\\p{L}\\p{N}]*"),
    )
    .filter(Boolean);
  return pieces.length ? new RegExp(pieces.sort((a, b) => b.length - a.length).join("|"), "giu") : null;
}

const searchPattern = (words) =>
  words.trim()
    ? new RegExp(
        words
          .trim()
          .replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")
          .replace(/\s+/g, "\\s+"),
        "gi",
      )
    : null;

/** A long text shows its first lines and folds the rest, unless something in the rest is marked. Nothing scrolls. */
function prose(selector, { text, spans = [] }, { quoted, sought, keep = 30 } = {}) {
  const marks = (pattern, style) =>
    pattern ? [...text.matchAll(pattern)].slice(0, 500).map((m) => [m.index, m.index + m[0].length, style]) : [];
  const marked = [...marks(quoted, STYLES.mark), ...marks(sought, STYLES["mark.found"])];
  const styles = new Uint8Array(text.length);
  for (const [from, to, style] of [...spans, ...marked]) for (let at = from; at < to; at++) styles[at] |= style;

  function pieces(from, to) {
    const nodes = [];
    for (let end = from; from < to; from = end) {
      while (end < to && styles[end] === styles[from]) end++;
      const tags = Object.keys(STYLES).filter((tag) => styles[from] & STYLES[tag]);
      nodes.push(tags.reduce((inner, tag) => h(tag, inner), text.slice(from, end)));
    }
    return nodes;
  }

  const all = text.split("\n");
  const head = Math.min(all.slice(0, keep).join("\n").length, keep * 110);
  if (text.length - head < 200 && all.length < keep + 5) return h(selector, pieces(0, text.length));
  const cut = text[head] === "\n" ? head : Math.max(text.lastIndexOf(" ", head), head >> 1);
  const rest = all.length > keep ? count(text.slice(cut + 1).split("\n").length, "more line") : "The rest";
  const open = marked.some(([, to]) => to > cut) ? "" : null;
  const after = pieces(cut + /\s/.test(text[cut]), text.length);
  return h(selector, pieces(0, cut), h("details", { open }, h("summary", rest), after));
}
