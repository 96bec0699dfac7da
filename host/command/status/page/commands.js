// The page changes nothing. It shows the command for each action, ready to paste into a shell.
import { h } from "./dom.js";

const CONTROL = /\p{Cc}/u;

function quote(word) {
  if (/^[\w@%+:,./-]+$/.test(word)) return word;
  if (!CONTROL.test(word)) return `'${word.replaceAll("'", "'\\''")}'`;
  // A terminal would act on a control character, even within quotes.
  const escape = text => [...new TextEncoder().encode(text)].map(byte => `\\${byte.toString(8).padStart(3, "0")}`);
  return `$'${word.replace(/[\p{Cc}'\\]/gu, character => escape(character).join(""))}'`;
}

// The words for an operand, which must come last.
export const operand = text => text.startsWith("-") ? ["--", text] : [text];

// The clipboard needs HTTPS or localhost. Elsewhere the command is left selected.
function copy({ currentTarget }) {
  const code = currentTarget.previousSibling;
  getSelection().selectAllChildren(code);
  navigator.clipboard?.writeText(code.textContent).catch(() => {});
}

export const command = (label, ...words) => h("div.command", { key: label },
  h("span.quiet", label),
  h("code", ["sched", ...words.flat()].map(quote).join(" ")),
  h("button", { type: "button", onclick: copy, "aria-label": `Copy the command: ${label}` }, "Copy"));
