// Loads the view that the URL names, draws it, and does so again every two seconds.
//
// A view is an async function of the route. It returns the `overview`, its `name` and `title`, and
// `content()`. Before it changes the route it calls `proceed`, which throws if the reader has moved on.
import { draw, h } from "./dom.js";
import { contactNotice, frame, titleOf } from "./frame.js";
import { homeView } from "./home_view.js";
import { queueView } from "./queue_view.js";
import { followHost } from "./restart.js";
import { currentRoute } from "./route.js";
import { taskView } from "./task_view.js";

const REFRESH_MS = 2000;

let view = null, hasContact = true, latest = 0, timer;

function redraw() {
  document.title = titleOf(view, hasContact);
  const page = h("div", !hasContact && contactNotice(view), view && frame(view, hasContact, redraw));
  draw(document.getElementById("page"), page.children);
}

function show(next) {
  const hasMoved = view && next && (next.name !== view.name || next.title !== view.title);
  hasContact = next !== null;
  view = next ?? view;
  if (next) followHost(next.overview.host);
  redraw();
  if (!hasMoved) return;
  scrollTo(0, 0);
  document.querySelector(".title h2")?.focus();
}

function refreshLater() {
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
}

async function refresh() {
  clearTimeout(timer);
  const turn = ++latest, route = currentRoute(), address = location.hash;
  const proceed = () => {
    if (turn !== latest || address !== location.hash) throw new Error("the reader has moved on");
  };
  const load = route.task ? taskView : route.queue ? queueView : homeView;
  const next = await load(route, proceed).catch(() => null);
  if (turn !== latest) return;
  refreshLater();
  if (next || address === location.hash) show(next);
}

// A selection holds its text on the page, which must not keep the reader from going elsewhere.
window.onhashchange = () => {
  if (document.activeElement.tagName !== "INPUT") getSelection().removeAllRanges();
  refresh();
};
document.onvisibilitychange = refresh;
refresh();
