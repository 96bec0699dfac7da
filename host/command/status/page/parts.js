// The pieces that several views share.
import { h } from "./dom.js";
import { amend, linkTo } from "./route.js";
import { clock, gist, roughly, short } from "./words.js";

export const TONES = {
  running: "busy", waiting: "busy", failing: "bad", paused: "warn", overdue: "warn", pending: "quiet",
  succeeded: "good", failed: "bad", crashed: "bad", interrupted: "warn",
};

export const MOST_ROWS = 1000;

export const badge = (word, tone = TONES[word]) => h(`span.badge.${tone}`, word);

export const detail = (...words) => h("span.detail", words.filter(Boolean).join(" · "));

export const note = (...children) => h("p.note", ...children);

export const errorText = error => h("pre.error", gist(error));

export const taskLink = ({ key, name }, settings) =>
  h("a.name", { href: linkTo({ task: key, ...settings }) }, name);

export const panel = (id, title, aside, ...children) => h("section", { id, key: id, "aria-label": title },
  h("div.heading", h("h2", title), aside), ...children);

export const table = (headings, rows) =>
  h("table", h("thead", h("tr", headings.map(heading => heading.tag ? heading : h("th", heading)))), h("tbody", rows));

export const facts = pairs =>
  h("dl.facts", pairs.filter(Boolean).map(([name, ...value]) => h("div", { key: name }, h("dt", name), h("dd", value))));

export const tile = (label, count, tone, attributes = {}) => h(attributes.href ? "a.tile" : "div.tile", attributes,
  h("span.quiet", label), h(`strong.${count ? tone : "quiet"}`, count === null ? "?" : short(count)));

// Unlike a disabled button, this keeps its focus.
export const button = (label, onclick, isEnabled = true) =>
  h("button", { type: "button", onclick: isEnabled ? onclick : null, "aria-disabled": String(!isEnabled) }, label);

export const showMore = rows =>
  h("div.pager", button("Show more", () => amend({ rows: Math.min(2 * rows, MOST_ROWS) }), rows < MOST_ROWS));

// A task has a badge for each state that it is counted under.
export function taskState(task) {
  const isRunning = task.states.includes("running") && task.running_for !== null;
  return [
    h("span.badges", (task.states.length > 0 ? task.states : ["pending"]).map(state => badge(state))),
    detail(isRunning && `for ${roughly(task.running_for)}`, isRunning && task.state === "waiting" && "in a wait",
      task.cancelled && "cancelled", task.attempt > 1 && `attempt ${task.attempt}`),
  ];
}

// In the schedule's own zone, and in the reader's if that differs.
export function nextRun(host, time, zone) {
  if (time === null) return [];
  const wait = time - host.time, there = clock(time, zone), here = clock(time);
  return [
    wait < -1 ? h("span.warn", `${roughly(-wait)} late`) : h("span", wait < 1 ? "now" : `in ${roughly(wait)}`),
    detail(there), here !== there && detail(here),
  ];
}
