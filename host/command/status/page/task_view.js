// One task: its schedule, why it runs where it does, its runs and the commands that steer it.
// The URL has its name, which outlasts a reload, and an id to choose among tasks that share the name.
import { ask, askTasks } from "./api.js";
import { command, operand } from "./commands.js";
import { h } from "./dom.js";
import { detail, errorText, facts, nextRun, note, panel, taskState } from "./parts.js";
import { linkTo, linkWith } from "./route.js";
import { loadRuns, runPanel, runsPanel } from "./runs.js";
import { ago, clock, counted, schedule, whole } from "./words.js";

const MOST_NAMESAKES = 2000;

const PLACEMENTS = {
  any: ["On any worker", "Nothing that it uses ties it to one thread."],
  pinned: ["On one worker"],
  home: ["At home, on the script's thread"],
  undecided: ["Not decided yet", "It is placed before its first run."],
};

function about(host, task, namesakes) {
  const [where, why] = PLACEMENTS[task.placement], error = task.last_error;
  return [
    facts([
      ["State", taskState(task)],
      ["Schedule", schedule(task.schedule)],
      ["Next run", task.next !== null ? nextRun(host, task.next, task.schedule.tz) : "not set"],
      ["Runs", whole(task.runs), detail(`${whole(task.failures)} failed`, `${whole(task.missed)} missed`)],
      ["Where it runs", where, detail(task.reason ? `Because: ${task.reason}` : why)],
      namesakes > 1 && ["Id", task.id, detail(`one of ${counted(namesakes, "task")} with this name`)],
    ]),
    error && h("div.block",
      h("h3", `Last error, ${clock(error.time)} (${ago(host, error.time)}) `,
        h("a", { href: linkWith({ failed: 1, run: null }) }, "Read it whole")),
      errorText(error.message)),
  ];
}

function steering({ control, total }, task) {
  if (!control) return note("To run, pause or cancel it from a shell, start the host with ", h("code", "--control"), ".");
  // A name that was cut or mended for the page is not the task's own.
  const isExact = task.name === task.key;
  const named = operand(task.name), target = total === 1 && isExact ? named : ["--id", task.id];
  const isHandler = task.schedule.kind === "handler";
  const line = (label, verb) =>
    command(label, verb, "--control", control, isHandler && isExact ? ["--all", ...named] : target);
  return [
    !isHandler && line("Run now", "trigger"),
    task.paused ? line("Resume", "resume") : line("Pause", "pause"),
    line("Cancel", "cancel"),
  ];
}

export async function taskView(route) {
  const overview = await ask("overview", { key: route.task, limit: MOST_NAMESAKES }), { host, order, database } = overview;
  const id = order.includes(route.id) || (route.id && overview.total > order.length) ? route.id : order[0];
  const [tasks, runs] = await Promise.all([askTasks(overview, id ? [id] : []), loadRuns(route)]);
  const task = tasks.get(id), title = task?.name ?? route.task;
  const content = () => [
    h("div.title", h("a", { href: linkTo({}) }, "Tasks"), h("h2", { tabindex: -1 }, title)),
    h("section.wide", { id: "about" }, task ? about(host, task, overview.total) : note("No task has this name now.")),
    h("div.column", runsPanel(route, host, runs)),
    h("div.column", runPanel(route, host, runs),
      (task || runs.source === "state") && panel("commands", "Commands", null,
        task && steering(overview, task),
        runs.source === "state" && command("History", "history", "--state", database, "--output", operand(route.task)))),
  ];
  return { overview, name: "task", title, content };
}
