// The scripts in this folder are joined into one module, in the order that page.py lists them.
// Text reaches the page only through `h`, as text nodes, so nothing in a trace is ever parsed as HTML.

const report = JSON.parse(document.getElementById("data").textContent);
const { summary, words } = report;

/** An element: h("a.link", {href}, children...). Attributes are optional, and empty children are dropped. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag || "div"), classes, children);
}

function svg(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, children);
}

function fill(element, classes, children) {
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.entries(value).forEach((rule) => element.style.setProperty(...rule));
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  fillWith(element, children);
  return element;
}

const fillWith = (element, ...children) => element.replaceChildren(...children.flat(Infinity).filter(Boolean));

const card = (title, about, ...body) =>
  h("section.card", h("header", h("h2", title), about && h("small", about)), body);

const badge = (tone, text = tone) => h(`span.badge.${tone}`, text);

/** A title that starts with # is over a column of numbers. */
function table(selector, titles, rows) {
  const kind = (column) => (titles[column].startsWith("#") ? ".number" : "");
  const head = h(
    "tr",
    titles.map((title, column) => h(`${title ? "th" : "td"}${kind(column)}`, title.replace(/^#/, ""))),
  );
  const body = rows.map((cells) =>
    h(
      "tr",
      // On a phone, a count may carry its column's title.
      cells.map((cell, column) =>
        h(`td${kind(column)}`, { style: { "--title": JSON.stringify(titles[column].slice(1)) } }, cell),
      ),
    ),
  );
  return h(".scroll", { tabindex: 0 }, h(`table${selector}`, head, body));
}

const terms = (pairs) =>
  h(
    "dl",
    pairs.filter(([, value]) => value).map(([term, value]) => [h("dt", term), h("dd", value)]),
  );

/** `options` are [value, text]. */
const dropdown = (title, options, chosen, onchange) =>
  h(
    "select",
    { "aria-label": title, onchange: (event) => onchange(event.target.value) },
    options.map(([value, text]) => h("option", { value, selected: value === chosen ? "" : null }, text)),
  );

const splitBar = (counts) =>
  h(
    ".split",
    Object.entries(counts).map(([tone, size]) => size && h(`.${tone}`, { style: { flex: size } })),
  );

const link = (view, query) => `#${view}?${new URLSearchParams(query)}`;

const number = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 1 });
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const dollars = (amount) => `$${amount.toFixed(amount >= 0.1 || !amount ? 2 : 4)}`;
const seconds = (time) => (time < 1 ? `${Math.round(time * 1000)} ms` : `${number(time)} s`);
const spaced = (name) => name.replaceAll("_", " ");
const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/** Never rounded to all or nothing, as in wording.py. */
function percent(share) {
  const extreme = (share > 0 && share < 0.01) || (share > 0.99 && share < 1);
  const digits = { style: "percent", maximumFractionDigits: extreme ? 1 : 0, roundingMode: "halfEven" };
  return (extreme ? Math.min(Math.max(share, 0.001), 0.999) : share).toLocaleString("en-US", digits);
}

const between = (low, high) =>
  percent(low) === percent(high) ? percent(low) : `${percent(low).slice(0, -1)}–${percent(high)}`;

/** Rounded outwards, to a tenth of a point where it is narrow. */
function interval({ low, high }) {
  if (high - low < 1e-9) return percent(low);
  const scale = high - low < 0.05 ? 10 : 1;
  const end = (round, share) => round((share * 100 * scale).toFixed(6)) / scale;
  return `${end(Math.floor, low)}–${end(Math.ceil, high)}%`;
}

const isTyping = () => document.activeElement.matches("input:not([type=checkbox]), textarea, select");

/** Whether a key press is a shortcut, and not typing or the browser's own. */
const isShortcut = (event) => !(event.ctrlKey || event.metaKey || event.altKey || isTyping());

function onKeys(keys) {
  document.onkeydown = (event) => {
    if (!isShortcut(event) || !keys[event.key] || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    keys[event.key]();
  };
}

function focusOn(element, scroll = false) {
  element?.setAttribute("tabindex", -1);
  element?.focus({ preventScroll: !scroll });
  return element;
}

/** Draw a part of the page again, and give the focus back to what now has the same `data-focus`. */
function keepingFocus(part, draw) {
  const held = part.contains(document.activeElement) && (document.activeElement.dataset.focus ?? "");
  draw();
  if (held !== false)
    (part.querySelector(`[data-focus="${held}"]`) ?? part.closest("[tabindex]"))?.focus({ preventScroll: true });
}

function debounced(work, wait) {
  let timer;
  return (...given) => {
    clearTimeout(timer);
    timer = setTimeout(work, wait, ...given);
  };
}

/** A browser may refuse a page its storage. What is put here then lasts only as long as the page. */
function storageNamed(name) {
  try {
    window[name]["judgekit:probe"] = "";
    return window[name];
  } catch {
    return {};
  }
}

const [storage, tabStorage] = ["localStorage", "sessionStorage"].map(storageNamed);
/** An entry as it is stored, if it is, with some fields of a newer one. */
const withChanges = (stored, entry, changed) => ({
  ...entry,
  ...JSON.parse(stored ?? "{}"),
  ...Object.fromEntries([...changed, "time", "settled_by"].map((field) => [field, entry[field]])),
});
const storedUnder = (prefix) =>
  Object.entries(storage).flatMap(([key, text]) => (key.startsWith(prefix) ? [[key, JSON.parse(text)]] : []));

document.getElementById("theme")?.addEventListener("click", () => {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
});
