// Draws /tasks. What comes from the host goes into text nodes, and never into markup.
const REFRESH_MS = 2000, TIMEOUT_MS = 5000, TYPING_MS = 200, PAGE = 50;

const byId = id => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}
const span = (className, ...children) => element("span", className, ...children);
const nothing = text => element("li", "quiet", text);

// ---- Words ----

const whole = number => number.toLocaleString("en");
const short = number => number < 1e5 ? whole(number) : number.toLocaleString("en", { notation: "compact" });

function duration(seconds) {
  const rounded = number => Number(number.toPrecision(2));
  if (seconds < 0.000995) return `${rounded(seconds * 1e6)} µs`;
  if (seconds < 0.995) return `${rounded(seconds * 1e3)} ms`;
  if (seconds < 59.5) return `${rounded(seconds)} s`;
  const all = Math.round(seconds);
  const [unit, name, lesser, lesserName] =
    all < 3600 ? [60, "min", 1, "s"] : all < 86400 ? [3600, "h", 60, "min"] : [86400, "d", 3600, "h"];
  const rest = Math.floor(all % unit / lesser);
  return `${Math.floor(all / unit)} ${name}${rest ? ` ${rest} ${lesserName}` : ""}`;
}

function clock(epoch) {
  const date = new Date(epoch * 1000), now = new Date();
  if (date.toDateString() === now.toDateString()) return date.toLocaleTimeString();
  const year = date.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return date.toLocaleString([], { year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
}

const ago = (status, time) => `${duration(Math.max(1, Math.round(status.time - time)))} ago`;

function schedule({ kind, period, expression, tz }) {
  if (kind === "handler") return "durable jobs";
  if (kind === "cron") return `${expression} (${tz})`;
  if (kind === "after" || kind === "at" || period === null) return "once";
  return kind === "every_rate" ? `every ${duration(period)}` : `${duration(period)} apart`;
}

// ---- Tasks ----

const isOverdue = task => task.running_for === null && task.next_in < -1;

function stateCell(task) {
  const running = task.running_for !== null;
  const [tone, word] = running ? ["busy", task.state]
    : task.paused ? ["warn", "paused"]
    : task.failing ? ["bad", "failing"]
    : isOverdue(task) ? ["warn", "overdue"]
    : ["quiet", "pending"];
  const notes = [running && `for ${duration(task.running_for)}`, task.cancelled && "cancelled",
    running && task.paused && "paused", task.attempt > 1 && `attempt ${task.attempt}`];
  return element("td", "", span(`badge ${tone}`, word), span("detail quiet", notes.filter(Boolean).join(", ")));
}

function nextCell(task) {
  if (task.next === null) return element("td", "");
  const when = task.next_in < -1 ? span("warn", `${duration(-task.next_in)} late`)
    : task.next_in <= 0 ? "now" : `in ${duration(task.next_in)}`;
  return element("td", "", when, span("detail quiet", clock(task.next)));
}

// A bar's height is its run's length beside the longest. A failure is always tall.
function strip(runs) {
  const longest = Math.max(0.001, ...runs.map(run => run.seconds));
  const bars = runs.map(run => {
    const bar = element("i", run.ok ? "" : "bad");
    bar.style.height = `${run.ok ? 30 + 55 * run.seconds / longest : 100}%`;
    bar.title = `${clock(run.time)}: ${run.ok ? "took" : "failed after"} ${duration(run.seconds)}`;
    return bar;
  });
  const made = element("div", "strip", ...bars);
  made.role = "img";
  made.ariaLabel = `${runs.filter(run => !run.ok).length} of the last ${runs.length} runs failed`;
  return made;
}

function taskRows(status, task) {
  const placement = { any: "any worker", pinned: "pinned", home: "at home", undecided: "not placed yet" }[task.placement];
  const row = element("tr", "",
    element("td", "", span("name", task.name), span("detail quiet", `${schedule(task.schedule)} · ${placement}`)),
    stateCell(task),
    nextCell(task),
    element("td", "", task.recent.length > 0 && strip(task.recent)),
    element("td", "number", short(task.runs), task.failures && span("detail bad", `${short(task.failures)} failed`)));
  const error = task.last_error;
  if (!error) return [row];
  const cell = element("td", "",
    element("p", `error ${task.failing ? "bad" : "quiet"}`, `${ago(status, error.time)}: ${error.message}`));
  cell.colSpan = 5;
  return [row, element("tr", "note", cell)];
}

function drawTasks(status) {
  const { tasks, offset, total } = status;
  byId("task-rows").replaceChildren(...tasks.flatMap(task => taskRows(status, task)));
  byId("range").textContent = total === 0 ? (byId("search").value ? "No task has that in its name" : "No tasks")
    : `${whole(offset + 1)}–${whole(offset + tasks.length)} of ${whole(total)}`;
  byId("previous").hidden = byId("following").hidden = total <= PAGE;
  byId("previous").disabled = offset === 0;
  byId("following").disabled = offset + PAGE >= total;
  byId("range").parentElement.hidden = total > 0 && total <= PAGE;
}

// ---- The host ----

function drawHeader({ script, state, pid, version, time, started, counts }) {
  document.title = `${counts.failing ? `(${counts.failing} failing) ` : ""}${script} · sched`;
  byId("script").textContent = script;
  Object.assign(byId("state"),
    { hidden: false, textContent: state, className: `badge ${state === "running" ? "good" : "warn"}` });
  byId("about").textContent = `up ${duration(time - started)} · pid ${pid} · sched ${version} · ${clock(time)}`;
  const tiles = [["Tasks", counts.tasks, ""], ["Running", counts.running, "busy"], ["Failing", counts.failing, "bad"],
    ["Overdue", counts.overdue, "warn"], ["Paused", counts.paused, "warn"],
    [Object.assign(element("a", "", "Failures"), { href: "#failure-panel" }), counts.failures, "bad",
      span("quiet aside", ` of ${short(counts.runs)}`)]];
  byId("counts").replaceChildren(...tiles.map(([label, count, tone, aside]) =>
    element("div", "", element("dt", "", label), element("dd", count ? tone : "quiet", short(count), aside))));
}

function drawReload(status) {
  const failure = status.reload_error;
  byId("reload").hidden = !failure;
  byId("reload").textContent = failure
    ? `The last reload failed ${ago(status, failure.time)}, so the tasks stay as they were: ${failure.message}` : "";
}

function drawWorkers({ limit, started, busy, runs }) {
  byId("worker-note").textContent = `${busy} of ${limit} busy · ${started} started`;
  const rows = runs.filter(task => task.running_for !== null).sort((a, b) => a.worker - b.worker).map(task =>
    element("li", "", span("quiet", task.worker ? `worker ${task.worker}` : "home"), span("name", task.name),
      span("end busy", duration(task.running_for))));
  byId("workers").replaceChildren(...rows.length ? rows : [nothing("All idle")]);
}

function drawLateness({ p50, p99, max, buckets }) {
  const used = buckets.map(bucket => bucket.runs > 0), most = Math.max(...buckets.map(bucket => bucket.runs));
  byId("lateness-note").textContent =
    most ? `median ${duration(p50)} · 99% ${duration(p99)} · worst ${duration(max)}` : "no run yet";
  const shown = most ? buckets.slice(used.indexOf(true), used.lastIndexOf(true) + 1) : [];
  byId("lateness").replaceChildren(...shown.flatMap(({ up_to, runs }) => {
    const bar = element(runs ? "i" : "span", "");
    bar.style.width = `${100 * runs / most}%`;
    return [span("quiet number", up_to === null ? "longer" : `≤ ${duration(up_to)}`), bar, span("number", short(runs))];
  }));
}

function drawFailures(status) {
  const rows = status.failures.map(({ name, message, time, count, ended }) => element("li", "",
    span("name", name), ended && span("badge bad", "ended"),
    span("end quiet", count > 1 && `${whole(count)} times, last `, ago(status, time)),
    element("p", "error", message)));
  byId("failures").replaceChildren(...rows.length ? rows : [nothing("None")]);
}

function recurringJob(status, job) {
  const next = job.next === null ? "running" : job.next > status.time ? `in ${duration(job.next - status.time)}` : "due";
  return element("p", "error quiet", `${job.key}: ${schedule(job.schedule)}, ${next}`);
}

function drawQueues(status) {
  const { queues } = status;
  byId("queue-panel").hidden = queues.length === 0;
  byId("queues").replaceChildren(...queues.map(({ name, pending, running, dead, recurring, error }) => element("li", "",
    span("name", name),
    pending === null ? span("end quiet", "not counted yet")
      : span("end", `${whole(pending)} pending · ${whole(running)} running · `,
        span(dead ? "bad" : "", `${whole(dead)} dead`)),
    ...recurring.map(job => recurringJob(status, job)),
    error && element("p", "error bad", error))));
}

function draw(status) {
  document.querySelector("main").hidden = false;
  drawHeader(status);
  drawReload(status);
  drawTasks(status);
  drawWorkers(status.workers);
  drawLateness(status.lateness);
  drawFailures(status);
  drawQueues(status);
}

// ---- Keeping up ----

let offset = 0, timer, latest = 0, heardAt;

function refreshIn(delay) {
  clearTimeout(timer);
  timer = setTimeout(refresh, delay);
}

// Null if the host does not answer.
async function fetchStatus() {
  const query = new URLSearchParams({ offset, limit: PAGE, search: byId("search").value.trim() });
  try {
    const response = await fetch(`tasks?${query}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

async function refresh() {
  const turn = ++latest, status = await fetchStatus();
  if (turn !== latest) return;
  if (!document.hidden) refreshIn(REFRESH_MS);
  byId("contact").hidden = status !== null;
  if (!status) {
    document.title = "(no contact) sched";
    byId("state").hidden = true;
    byId("contact").textContent =
      `No contact with the host${heardAt ? ` since ${clock(heardAt)}. What is below is from then` : ""}.`;
    return;
  }
  heardAt = Date.now() / 1000;
  if (offset > 0 && offset >= status.total) return turnTo(Math.floor((status.total - 1) / PAGE) * PAGE);
  // Drawing would take away the error that someone is about to copy.
  if (!getSelection().anchorNode?.parentElement?.closest(".error") || getSelection().isCollapsed) draw(status);
}

function turnTo(first, delay = 0) {
  offset = Math.max(0, first);
  refreshIn(delay);
}

byId("previous").onclick = () => turnTo(offset - PAGE);
byId("following").onclick = () => turnTo(offset + PAGE);
byId("search").oninput = () => turnTo(0, TYPING_MS);
document.onvisibilitychange = () => refreshIn(0);
refresh();
