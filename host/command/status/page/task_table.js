// The list of tasks: its search, its sorting and its pages.
import { ask } from "./api.js";
import { strip } from "./charts.js";
import { h } from "./dom.js";
import { holdOrder } from "./order.js";
import { button, detail, nextRun, panel, table, taskLink, taskState } from "./parts.js";
import { amend, currentRoute, linkWith, numberIn, record } from "./route.js";
import { duration, schedule, short, whole } from "./words.js";

const PAGE = 50, IDS_AHEAD = 2000, MOST_IDS = 100000;
const STATES = ["running", "failing", "overdue", "paused"];
const COLUMNS = [
  { sort: "name", title: "Task" },
  { sort: "state", title: "State" },
  { sort: "next", title: "Next run" },
  { sort: "duration", title: "Duration", descends: true },
  { sort: "runs", title: "Runs", descends: true },
  { sort: "failures", title: "Failed", descends: true },
];

let held = { question: null, ids: [] };

const questionOf = route => ({
  sort: COLUMNS.some(column => column.sort === route.sort) ? route.sort : "name",
  reverse: route.reverse,
  search: route.search?.trim(),
  state: STATES.includes(route.state) ? route.state : null,
});

const startOf = route => numberIn(route.from, 0, MOST_IDS - IDS_AHEAD);

export const askList = route => ask("overview", { ...questionOf(route), limit: startOf(route) + IDS_AHEAD });

// The page of the overview's tasks to show, as `ids` and `start`. It `isStale` if sorting would move a task.
export function turnPage(route, overview) {
  const question = JSON.stringify(questionOf(route));
  const { ids, start } = holdOrder({ ids: question === held.question ? held.ids : [], start: startOf(route) }, overview.order);
  held = { question, ids };
  const from = start < ids.length ? start : Math.max(0, ids.length - PAGE);
  record({ from });
  return { ids: ids.slice(from, from + PAGE), start: from, isStale: ids.some((id, i) => id !== overview.order[i]) };
}

function sortAgain() {
  held = { question: null, ids: [] };
  record({ from: 0 });
  dispatchEvent(new HashChangeEvent("hashchange"));
}

const sortBy = (sort, reverse) => amend({ sort: sort === "name" ? null : sort, reverse: reverse && 1, from: 0 });

function heading({ sort, title, descends = false }, question) {
  const isSorted = sort === question.sort, isReversed = Boolean(question.reverse);
  const direction = descends === isReversed ? "ascending" : "descending";
  return h(`th.${sort}`, { "aria-sort": isSorted ? direction : null },
    button(title, () => sortBy(sort, isSorted && !isReversed)));
}

const row = (host, task) => h("tr", { key: task.id },
  h("td", taskLink(task, { id: task.id }), detail(schedule(task.schedule))),
  h("td", taskState(task)),
  h("td", nextRun(host, task.next, task.schedule.tz)),
  h("td", task.recent.length > 0 && [strip(task.recent), detail(`took ${duration(task.recent.at(-1).seconds)}`)]),
  h("td.number", { "data-label": task.runs === 1 ? "run" : "runs" }, short(task.runs)),
  h(`td.number.${task.failures ? "bad" : "quiet"}`, { "data-label": "failed" }, short(task.failures)));

function pager({ ids, start }, total) {
  const turnTo = from => () => {
    amend({ from });
    document.getElementById("tasks").scrollIntoView();
  };
  const range = total === 0 ? "No task matches" : `${whole(start + 1)}–${whole(start + ids.length)} of ${whole(total)}`;
  return h("div.pager", h("span.quiet", range), (total > PAGE || start > 0) && [
    button("Previous", turnTo(Math.max(0, start - PAGE)), start > 0),
    button("Next", turnTo(start + ids.length), start + ids.length < total),
  ]);
}

export function taskTable(overview, page, tasks) {
  const route = currentRoute(), question = questionOf(route);
  const controls = h("div.controls",
    (page.isStale || question.sort !== "name") && button("Sort again", sortAgain, page.isStale),
    question.state && h("a.filter", { href: linkWith({ state: null, from: 0 }) }, `only ${question.state} ✕`),
    h("input", {
      type: "search", placeholder: "Find by name", "aria-label": "Find by name", spellcheck: "false",
      value: route.search ?? "", oninput: ({ target }) => amend({ search: target.value, from: 0 }),
    }));
  return panel("tasks", "Tasks", controls,
    table(COLUMNS.map(column => heading(column, question)),
      page.ids.filter(id => tasks.has(id)).map(id => row(overview.host, tasks.get(id)))),
    pager(page, overview.total));
}
