// What is round every view: the host's name and state, and its notices.
import { command } from "./commands.js";
import { h } from "./dom.js";
import { badge } from "./parts.js";
import { restartNotice } from "./restart.js";
import { linkTo } from "./route.js";
import { clock, counted, roughly } from "./words.js";

export function titleOf(view, hasContact) {
  if (!hasContact) return "(no contact) sched";
  const { counts, script } = view.overview.host;
  return `${counts.failing ? `(${counts.failing} failing) ` : ""}${view.title ? `${view.title} · ` : ""}${script} · sched`;
}

export const contactNotice = view => h("p.notice.bad", { id: "contact", role: "alert" },
  "No contact with the host", view && ` since ${clock(view.overview.host.time)}. What is below is from then`, ".");

function header({ script, state, pid, version, time, started, counts }, hasContact) {
  return h("header",
    h("h1", h("a", { href: linkTo({}) }, script), " ",
      hasContact ? badge(state, state === "running" ? "good" : "warn") : badge("no contact", "bad")),
    h("p.quiet", `up ${roughly(time - started)} · ${counted(counts.runs, "run")} · pid ${pid} · sched ${version} · ${clock(time)}`));
}

const reloadNotice = ({ host: { reload_error: error }, control }) => error && h("div.notice.warn", { id: "reload" },
  h("strong", { role: "alert" }, `The reload of ${clock(error.time)} failed, so the tasks stay as they were.`),
  h("pre", { tabindex: 0 }, error.message),
  control && command("Try again", "reload", "--control", control));

export const frame = (view, hasContact, redraw) => [
  header(view.overview.host, hasContact),
  restartNotice(view.overview, redraw),
  reloadNotice(view.overview),
  h(`main.${view.name}`, view.content()),
];
