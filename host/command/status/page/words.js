// Numbers, times, schedules and errors, in words.

export const whole = number => number.toLocaleString("en");

export const short = number => number < 1e5 ? whole(number) : number.toLocaleString("en", { notation: "compact" });

export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

export function duration(seconds) {
  const rounded = number => Number(number.toPrecision(3));
  if (seconds < 0.0009995) return `${Math.round(seconds * 1e6)} µs`;
  if (seconds < 0.9995) return `${rounded(seconds * 1e3)} ms`;
  if (seconds < 59.95) return `${rounded(seconds)} s`;
  const all = Math.round(seconds);
  const [unit, name, lesser, lesserName] =
    all < 3600 ? [60, "min", 1, "s"] : all < 86400 ? [3600, "h", 60, "min"] : [86400, "d", 3600, "h"];
  const rest = Math.floor(all % unit / lesser);
  return `${Math.floor(all / unit)} ${name}${rest ? ` ${rest} ${lesserName}` : ""}`;
}

// For a span that changes while it is being read.
export const roughly = seconds => seconds < 1 ? "under 1 s" : duration(Math.round(seconds));

export const ago = (host, time) => host.time - time < 1 ? "just now" : `${roughly(host.time - time)} ago`;

// ---- Times ----

const formats = new Map();

function formatFor(timeZone, year) {
  const key = `${timeZone} ${year}`;
  if (!formats.has(key)) {
    formats.set(key, new Intl.DateTimeFormat([], {
      timeZone, year, month: "short", day: "numeric",
      hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23", timeZoneName: "short",
    }));
  }
  return formats.get(key);
}

// Always says its zone. That is the browser's, unless `zone` is one that the browser knows.
export function clock(epoch, zone) {
  const date = new Date(Math.round(epoch * 100) * 10);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  try {
    return formatFor(zone, year).format(date);
  } catch {
    return formatFor(undefined, year).format(date);
  }
}

export function schedule({ kind, period, expression, tz }) {
  if (kind === "handler") return "durable jobs";
  if (kind === "cron") return `${expression} (${tz})`;
  if (kind === "after" || kind === "at" || period === null) return "once";
  return kind === "every_rate" ? `every ${duration(period)}` : `${duration(period)} apart`;
}

// ---- Errors ----

// Its start and its end: a Lua error has its cause first, and a program's traceback has it last.
export function gist(error) {
  const LINES = 2, CHARACTERS = 200;
  const lines = error.trim().split("\n");
  const shown = lines.length > 2 * LINES + 1
    ? [...lines.slice(0, LINES), "…", ...lines.slice(-LINES)]
    : lines;
  const clip = line =>
    line.length > 2 * CHARACTERS ? `${line.slice(0, CHARACTERS)} … ${line.slice(-CHARACTERS)}` : line;
  return shown.map(clip).join("\n");
}
