// One durable queue: its backlog, its recurring jobs, and its dead jobs with the way to retry them.
import { ask } from "./api.js";
import { command } from "./commands.js";
import { h } from "./dom.js";
import { MOST_ROWS, detail, nextRun, note, panel, showMore, table, taskLink, tile } from "./parts.js";
import { linkTo, numberIn } from "./route.js";
import { clock, counted, roughly, schedule, whole } from "./words.js";

const ROWS = 50;

const deadJob = (where, job) => h("li", { key: job.id },
  h("span.name", `Job ${job.id}`), taskLink({ key: job.handler, name: job.handler }, { failed: 1 }),
  job.key !== null && h("span.quiet", `key ${job.key}`),
  h("span.end.quiet", counted(job.attempts, "attempt"), job.ended !== null && `, the last ${clock(job.ended)}`),
  h("pre.error", job.error),
  job.data && h("pre.quiet", job.data),
  command("Retry", "queue", where, "retry", job.id));

function deadPanel(dead, rows) {
  if (!dead) return panel("dead", "Dead jobs", null, h("p.note.bad", "The database does not answer."));
  const { jobs, where, problem } = dead;
  return panel("dead", "Dead jobs", null,
    problem ? h("p.note.bad", `The queue cannot be read: ${problem}`) : jobs.length === 0 && note("None"),
    h("ul", jobs.slice(0, rows).map(job => deadJob(where, job))),
    jobs.length > rows && showMore(rows));
}

const commandPanel = where => panel("commands", "Commands", null,
  command("Retry all", "queue", where, "retry", "--all"),
  command("Purge dead", "queue", where, "purge", "dead"),
  command("List", "queue", where, "list"));

const handlerPanel = handlers => panel("handlers", "Handlers", null,
  table(["Name", ...["Due", "Later", "Longest wait"].map(title => h("th.number", title))],
    handlers.map(({ name, due, future, oldest_due_for }) => h("tr", { key: name },
      h("td", taskLink({ key: name, name })), h("td.number", whole(due)), h("td.number", whole(future)),
      h("td.number", due > 0 && roughly(oldest_due_for))))));

const recurringPanel = (host, jobs) => panel("recurring", "Recurring jobs", null,
  table(["Key", "Next run"], jobs.map(job => h("tr", { key: job.key },
    h("td", h("span.name", job.key), detail(job.handler, schedule(job.schedule))),
    h("td", job.next === null ? "running" : nextRun(host, job.next, job.schedule.tz))))));

export async function queueView(route) {
  const rows = numberIn(route.rows, ROWS, MOST_ROWS);
  const [overview, dead] = await Promise.all([ask("overview", {}), ask("dead", { queue: route.queue, limit: rows + 1 })]);
  const queue = overview.host.queues.find(({ name }) => name === route.queue);
  const content = () => [
    h("div.title", h("a", { href: linkTo({}) }, "Queues"), h("h2", { tabindex: -1 }, route.queue)),
    queue?.error && h("p.notice.bad.wide", `The queue's database cannot be used: ${queue.error}`),
    queue && h("div.tiles",
      tile("Pending", queue.pending, ""), tile("Running", queue.running, "busy"), tile("Dead", queue.dead, "bad")),
    h("div.column", deadPanel(dead, rows)),
    queue && h("div.column",
      dead?.where && commandPanel(dead.where),
      queue.handlers.length > 0 && handlerPanel(queue.handlers),
      queue.recurring.length > 0 && recurringPanel(overview.host, queue.recurring)),
  ];
  return { overview, name: "queue", title: route.queue, content };
}
