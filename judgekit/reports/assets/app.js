// Tabs and the theme. The address holds the view and its filters, so a link can open one trace.

const VIEWS = new Map([
  ["overview", ["Overview", overviewView]],
  ["slices", ["Slices", slicesView]],
  ["judge", ["Judge", judgeView]],
  ["traces", ["Traces", tracesView]],
  ["review", [["Review", report.queue.length && badge("accent", `${report.queue.length}`)], reviewView]],
]);

function route() {
  const [wanted, query] = location.hash.slice(1).split("?");
  const name = VIEWS.has(wanted) ? wanted : "overview";
  const tabs = [...VIEWS].map(([view, [title]]) =>
    h("a", { href: `#${view}`, "aria-current": view === name ? "page" : null }, title),
  );
  document.querySelector("nav").replaceChildren(...tabs);
  document.onkeydown = null;
  const [, draw] = VIEWS.get(name);
  document.querySelector("main").replaceChildren(draw(new URLSearchParams(query)));
  scrollTo(0, 0);
}

document.getElementById("theme").onclick = () => {
  const { style } = document.documentElement;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
};

addEventListener("hashchange", route);
route();
