// Tabs and the theme. The address holds the view and its filters, so every link, and Back, works as on any site.

const VIEWS = new Map([
  ["overview", ["Overview", overviewView]],
  ["slices", ["Slices", slicesView]],
  ["judge", ["Judge", judgeView]],
  ["traces", ["Traces", tracesView]],
  ["side", [null, sideView]],
  ...VIEWS_OF_HOST,
  ["review", ["Label", labellingView]],
  ["settle", ["Settle", (query) => labellingView(query, true)]],
]);
const main = document.querySelector("main");
let routed = 0;

async function route(event) {
  const [wanted, query] = location.hash.slice(1).split("?");
  const name = VIEWS.has(wanted) ? wanted : "overview";
  const labelling = ["review", "settle"].includes(name);
  const mine = ++routed;
  if (event && !labelling && (await source.isOutdated?.())) return location.reload();
  const tabs = [...VIEWS]
    .filter(([, [title]]) => title)
    .map(([view, [title]]) => h("a", { href: `#${view}`, "aria-current": view === name ? "page" : null }, title));
  fillWith(document.querySelector("nav"), source.links?.before, tabs, source.links?.after);
  document.onkeydown = null;
  const slow = setTimeout(
    () => mine === routed && fillWith(main, h("p.muted", { role: "status" }, "Working it out…")),
    600,
  );
  let view;
  try {
    view = await VIEWS.get(name)[1](new URLSearchParams(query));
  } catch (error) {
    view = h(".stack", h("h1", "This cannot be shown"), h("p.notice.fail", { role: "alert" }, error.message));
  }
  clearTimeout(slow);
  if (mine !== routed) return;
  // No tab may tempt a reviewer to look at the verdicts.
  document.body.classList.toggle("blind", view.matches(".labelling"));
  if (!view.isConnected) main.replaceChildren(view);
  if (view.arrive) return view.arrive();
  scrollTo(0, 0);
  if (event) focusOn(view.querySelector("h1"));
}

addEventListener("hashchange", route);
await route();
