// Small parts that several pages share.

import { otherServers } from "./api.js";
import { h } from "./dom.js";
import { capital } from "./format.js";

const TYPING_PAUSE_MS = 200;
const SHORT_CHARS = 32;
const TONES = { disputed: "warn", deleted: "bad", pinned: "good", restored: "good" };

export function card(title, ...content) {
  return h("section.card", { "aria-label": title }, h("h2", title), content);
}

export const empty = (title, advice) => h("div.empty", h("strong", title), h("p", advice));
export const notice = (tone, ...content) => h(`div.notice.${tone}`, h("p", content));
export const badge = (text, tone = TONES[text] ?? "plain") => h(`span.badge.${tone}`, text);
export const field = (label, control) => h("label.field", h("span", label), control);
export const gauge = (share) => h("i", h("b", { style: { width: `${100 * share}%` } }));

/** A line of small print, with dots between its items. */
export function meta(...items) {
  return h("p.meta", items.flat().filter(Boolean).map((item) => h("span", h("bdi", item))));
}

/** A collapsible section. It stays open, and keeps the focus, when its part of the page reloads. */
export function fold(title, ...content) {
  return h("details", h("summary", { "data-key": title }, title), content);
}

export function tile(label, value, remark, href) {
  const content = [h("span", label), h("strong", value), h("small", remark)];
  return href ? h("a.tile", { href }, content) : h("div.tile", content);
}

/** `columns` maps each heading to a function of a row. One that ends in "#" holds numbers. */
export function table(columns, rows) {
  const entries = Object.entries(columns).filter(([, cell]) => cell);
  const align = (heading) => ({ class: heading.endsWith("#") && "number" });
  const head = entries.map(([heading]) => h("th", align(heading), heading.replace("#", "")));
  const line = (row) => entries.map(([heading, cell]) => h("td", align(heading), cell(row)));
  return h(
    "div.scrolls",
    h("table", h("thead", h("tr", head)), h("tbody", rows.map((row) => h("tr", line(row))))),
  );
}

export function definitions(terms) {
  const given = Object.entries(terms).filter(([, value]) => value);
  const entry = ([term, value]) =>
    h("div", { class: value.length > SHORT_CHARS && "long" }, h("dt", term), h("dd", value));
  return h("dl", given.map(entry));
}

export function searchBox(label, onchange) {
  const oninput = debounced(onchange);
  return h("input", { type: "search", "aria-label": label, placeholder: label, oninput });
}

/** `options` maps each value to its label. */
export function choice(label, options, onchange) {
  const option = ([value, text]) => h("option", { value }, capital(text));
  return h("select", { "aria-label": label, onchange }, Object.entries(options).map(option));
}

export function debounced(work) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, TYPING_PAUSE_MS);
  };
}

/** If there are other servers, a notice that links to them and names the command for them all. */
export function elsewhere(what, command) {
  const link = (server) => [" ", h("a", { href: `${server}/console/` }, server)];
  const servers = otherServers().filter((server) => /^https?:/.test(server));
  const text = `These are this server’s ${what}. The others are at`;
  return servers.length > 0 && notice("plain", text, servers.map(link), ". ", onlyBy(command));
}

export function onlyBy(command) {
  const advice = ["A change has to reach every server, so use ", h("code", command), "."];
  return command && otherServers().length > 0 ? advice : null;
}
