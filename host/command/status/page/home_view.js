// The first view: what needs attention, every task, and the host's queues and workers.
import { askTasks } from "./api.js";
import { latenessChart } from "./charts.js";
import { h } from "./dom.js";
import { badge, errorText, note, panel, taskLink, tile } from "./parts.js";
import { failuresOf } from "./restart.js";
import { linkTo } from "./route.js";
import { askList, taskTable, turnPage } from "./task_table.js";
import { ago, clock, duration, roughly, whole } from "./words.js";

const FAILING_SHOWN = 5;

function counts(route, { tasks, running, failing, overdue, paused }) {
  const filter = (label, count, tone, state) => tile(label, count, tone, {
    href: linkTo({ sort: route.sort, reverse: route.reverse, state }),
    "aria-current": state && state === route.state ? "true" : null,
  });
  return h("nav.tiles", { "aria-label": "Tasks by state" },
    filter("Tasks", tasks, ""), filter("Failing", failing, "bad", "failing"), filter("Running", running, "busy", "running"),
    filter("Overdue", overdue, "warn", "overdue"), filter("Paused", paused, "warn", "paused"));
}

// Whatever page, order or search the list has.
function failingPanel(host, tasks) {
  const count = host.counts.failing;
  return count > 0 && panel("failing", "Failing now",
    count > tasks.length && h("a", { href: linkTo({ state: "failing" }) }, `List all ${whole(count)}`),
    h("ul", tasks.map(task => h("li", { key: task.id },
      taskLink(task, { id: task.id }), h("span.badges", task.states.map(state => badge(state))),
      h("span.end.quiet", task.last_error && ago(host, task.last_error.time)),
      task.last_error && errorText(task.last_error.message)))));
}

function failurePanel({ host, database }) {
  const failures = failuresOf(host);
  const item = failure => h("li", { key: failure.key },
    taskLink(failure, { failed: 1 }), failure.ended && badge("ended", "quiet"),
    failure.time < host.started && badge("before the restart", "warn"),
    h("span.end.quiet", failure.count > 1 && `${whole(failure.count)} times · `, ago(host, failure.time)),
    errorText(failure.message));
  return panel("failures", "Latest failures", null,
    h("ul", failures.map(item)),
    database ? failures.length === 0 && note("None")
      : note(`${failures.length > 0 ? "Since" : "None since"} the host started, ${clock(host.started)}. `,
        "With ", h("code", "--state"), " they outlast a restart."));
}

function queueItem({ name, pending, running, dead, error }) {
  const href = linkTo({ queue: name });
  return h("li", { key: name },
    h("a.name", { href }, name),
    h("span.end", pending === null ? "not counted yet" : [
      `${whole(pending)} pending · ${whole(running)} running · `, h(dead ? "a.bad" : "a", { href }, `${whole(dead)} dead`),
    ]),
    error && errorText(error));
}

function workerPanel({ limit, started, busy, runs }) {
  const items = runs.filter(task => task.running_for !== null).sort((a, b) => a.worker - b.worker).map(task =>
    h("li", { key: task.id }, h("span.quiet", task.worker ? `worker ${task.worker}` : "home"),
      taskLink(task, { id: task.id }), h("span.end.busy", roughly(task.running_for))));
  return panel("workers", "Workers", h("span.quiet", `${busy} of ${limit} busy · ${started} started`),
    h("ul", items), items.length === 0 && note("All idle"));
}

function latenessPanel({ p50, p99, max, buckets }) {
  const chart = latenessChart(buckets);
  return panel("lateness", "Lateness",
    h("span.quiet", chart ? `median ${duration(p50)} · 99% ${duration(p99)} · worst ${duration(max)}` : "no run yet"), chart);
}

export async function homeView(route, proceed) {
  const overview = await askList(route), { host } = overview;
  proceed();
  const page = turnPage(route, overview), failing = overview.failing.slice(0, FAILING_SHOWN);
  const tasks = await askTasks(overview, [...page.ids, ...failing]);
  const content = () => [
    counts(route, host.counts),
    h("div.column",
      route.state !== "failing" && failingPanel(host, failing.filter(id => tasks.has(id)).map(id => tasks.get(id))),
      taskTable(overview, page, tasks)),
    h("div.column",
      host.queues.length > 0 && panel("queues", "Queues", null, h("ul", host.queues.map(queueItem))),
      failurePanel(overview), workerPanel(host.workers), latenessPanel(host.lateness)),
  ];
  return { overview, name: "home", content };
}
