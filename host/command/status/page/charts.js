// Runs and lateness as bars. Each is SVG, since the page's policy allows no inline style.
import { h } from "./dom.js";
import { TONES } from "./parts.js";
import { clock, duration, short } from "./words.js";

const LEAST_BARS = 24, LEAST_HEIGHT = 4;

const svg = (name, width, label, bars) => h(`svg.${name}`,
  { viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none", role: "img", "aria-label": label }, bars);

const bar = (tone, place, height, attributes = {}, ...children) =>
  h(`rect.${tone}`, { x: place + 0.12, y: 100 - height, width: 0.76, height, ...attributes }, ...children);

// For a task's row. A failure is always tall.
export function strip(runs) {
  const longest = Math.max(0.001, ...runs.map(run => run.seconds));
  return svg("strip", LEAST_BARS, `${runs.filter(run => !run.ok).length} of the last ${runs.length} runs failed`,
    runs.map((run, i) => run.ok ? bar("good", i, 30 + 55 * run.seconds / longest) : bar("bad", i, 100)));
}

// `runs` have the newest first. The table beside it has the same facts, and serves the keyboard.
export function durationChart(runs, choose) {
  const ended = runs.filter(run => run.seconds !== null).reverse();
  if (ended.length === 0) return null;
  const seconds = ended.map(run => run.seconds).sort((a, b) => a - b);
  const longest = Math.max(1e-6, seconds.at(-1)), width = Math.max(LEAST_BARS, ended.length);
  const summary =
    `shortest ${duration(seconds[0])} · median ${duration(seconds[seconds.length >> 1])} · longest ${duration(longest)}`;
  const bars = ended.map((run, i) => bar(TONES[run.outcome], (i + 0.5) * width / ended.length - 0.5,
    Math.max(LEAST_HEIGHT, 100 * run.seconds / longest), { onclick: () => choose(run) },
    h("title", `${clock(run.time)}: ${run.outcome}, ${duration(run.seconds)}`)));
  return h("figure",
    h("figcaption.quiet", summary),
    h("div.axis.vertical", h("span", duration(longest)), h("span", duration(longest / 2)), h("span", "0")),
    svg("chart", width, "Durations, the oldest first", bars),
    h("div.axis", h("span", clock(ended[0].time)), ended.length > 1 && h("span", clock(ended.at(-1).time))));
}

export function latenessChart(buckets) {
  const used = buckets.map(bucket => bucket.runs > 0), most = Math.max(...buckets.map(bucket => bucket.runs));
  return most > 0 && h("div.histogram",
    buckets.slice(used.indexOf(true), used.lastIndexOf(true) + 1).map(({ up_to, runs }) => [
      h("span.quiet.number", up_to === null ? "longer" : `≤ ${duration(up_to)}`),
      h("svg", { "aria-hidden": "true" }, h("rect.busy", { width: `${100 * runs / most}%`, height: "100%" })),
      h("span.number", short(runs)),
    ]));
}
