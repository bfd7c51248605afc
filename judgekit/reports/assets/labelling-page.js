// The page that `review export` writes has the labelling screen and nothing else.

document.querySelector("main").replaceChildren(await labellingView(new URLSearchParams(location.hash.split("?")[1])));
