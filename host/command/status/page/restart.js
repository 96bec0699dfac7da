// Notices that the host has restarted, and keeps the failures that it had shown before.
import { h } from "./dom.js";
import { ago, clock } from "./words.js";

const NEWS_SECONDS = 24 * 3600, MOST_FAILURES = 100;

let last = null, earlierFailures = [], sawRestart = false, dismissed = null;

// The host's own, and then any that it has forgotten.
export const failuresOf = ({ failures }) =>
  [...failures, ...earlierFailures.filter(({ key }) => !failures.some(failure => failure.key === key))];

export function followHost(host) {
  if (last && last.started !== host.started) {
    earlierFailures = failuresOf(last).slice(0, MOST_FAILURES);
    sawRestart = true;
  }
  last = host;
}

export function restartNotice({ host, restarted, database }, redraw) {
  const isNews = sawRestart || (restarted && host.time - host.started < NEWS_SECONDS);
  const dismiss = () => {
    dismissed = host.started;
    redraw();
  };
  return isNews && dismissed !== host.started && h("div.notice.busy", { id: "restart" },
    h("span", h("strong", { role: "status" }, `The host restarted on ${clock(host.started)}`), `, ${ago(host, host.started)}. `,
      database ? "Named tasks have their earlier runs and failures."
        : "Its counts began again, and only this tab remembers the earlier failures."),
    h("button", { type: "button", onclick: dismiss }, "Dismiss"));
}
