// A name's past runs: their chart and table, and the whole error and output of one of them.
import { ask } from "./api.js";
import { durationChart } from "./charts.js";
import { h } from "./dom.js";
import { MOST_ROWS, badge, detail, note, panel, showMore, table } from "./parts.js";
import { amend, linkWith, numberIn } from "./route.js";
import { clock, counted, duration, roughly } from "./words.js";

const ROWS = 25, OUTPUT_KEPT = 64 * 1024;

// The run that is open stays open until the reader moves, even once the host has forgotten it.
let open = {};
addEventListener("hashchange", () => keepOpen(null, null));

function keepOpen(list, run) {
  open = { list, run };
  return run;
}

// From memory, if the state does not answer.
async function askRuns(values) {
  return await ask("runs", values) ?? { ...await ask("runs", { ...values, memory: 1 }), problem: "it does not answer" };
}

const hasText = run => run.error !== null || run.printed > 0;

async function openRun(route, runs) {
  const list = JSON.stringify([route.task, route.failed]), before = open.list === list ? open.run : null;
  const id = /^\d{1,18}$/.test(route.run) ? route.run : before?.id ?? runs.find(hasText)?.id;
  const known = before?.id === id ? before : null;
  if (!id || (known && known.outcome !== "running")) return known;
  const [run = known] = (await askRuns({ key: route.task, id })).runs;
  return keepOpen(list, run);
}

export async function loadRuns(route) {
  const rows = numberIn(route.rows, ROWS, MOST_ROWS);
  const { runs, source, problem } = await askRuns({ key: route.task, failed: route.failed, limit: rows + 1 });
  return { runs: runs.slice(0, rows), hasMore: runs.length > rows, source, problem, chosen: await openRun(route, runs) };
}

const lasted = (host, run) =>
  run.seconds !== null ? duration(run.seconds) : run.outcome === "running" ? roughly(host.time - run.time) : "";

function choose(run) {
  amend({ run: run.id });
  document.getElementById("run").scrollIntoView({ block: "nearest" });
}

function row(host, run, chosen) {
  const onclick = event => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    choose(run);
  };
  return h("tr", { key: run.id, "aria-current": run.id === chosen?.id ? "true" : null },
    h("td", hasText(run) ? h("a", { href: linkWith({ run: run.id }), onclick }, clock(run.time)) : clock(run.time)),
    h("td", badge(run.outcome), detail(run.attempt > 1 && `attempt ${run.attempt}`)),
    h("td.number", lasted(host, run)),
    h("td.number.quiet", run.printed > 0 && counted(run.printed, "byte")));
}

export function runsPanel(route, host, { runs, hasMore, source, problem, chosen }) {
  const toggle = h("a", { href: linkWith({ failed: !route.failed && 1, run: null }) },
    route.failed ? "Show all runs" : "Show only failures");
  return panel("runs", route.failed ? "Failed runs" : "Runs", toggle,
    problem && h("p.note.bad", `The state cannot be read: ${problem}`),
    durationChart(runs, choose),
    runs.length === 0 ? note("None")
      : table(["Started", "Outcome", h("th.number", "Duration"), h("th.number", "Output")],
        runs.map(run => row(host, run, chosen))),
    hasMore && showMore(runs.length),
    source === "memory" && runs.length > 0 &&
      note("From memory: the latest runs, and some before them that failed or printed. ",
        h("code", "--state"), " keeps every run of a named task."));
}

const block = (title, text, tone = "") =>
  text && h("div.block", { key: title }, h("h3", title), h(`pre.${tone}`, { tabindex: 0 }, text));

export function runPanel(route, host, { chosen: run }) {
  if (!run) return panel("run", "Output", null, note(route.run ? "That run is no longer kept." : "None of these runs has any."));
  return panel("run", `Run of ${clock(run.time)}`, h("span", badge(run.outcome), ` ${lasted(host, run)}`),
    h("div", { key: run.id },
      block("Error", run.error, "bad"),
      block("Traceback", run.traceback?.replace(/^stack traceback:\n/, "").replace(/^\t/gm, "")),
      block(run.printed > OUTPUT_KEPT ? `Output: the last 64 KiB of ${counted(run.printed, "byte")}` : "Output", run.output),
      !run.output && note("It printed nothing.")));
}
