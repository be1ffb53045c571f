// The Timeline page: a bar for each fact, from when it began to hold until it stopped.

import { own } from "./api.js";
import { h } from "./dom.js";
import { day, days } from "./format.js";
import { paged } from "./live.js";
import { memoryLink } from "./memory.js";
import { empty, meta, searchBox } from "./parts.js";

const STATUSES = {
  active: "holds",
  disputed: "disputed",
  superseded: "replaced",
  archived: "over",
};
const LOOKS = { ...STATUSES, faded: "faded" };
const MONTH_MS = 30 * 86_400_000;
const STEPS_IN_MONTHS = [1, 2, 3, 6, 12, 24, 60, 120, 600, 2400, 6000, 24000];
const MAX_TICKS = 6;

export function timelinePage(user) {
  const search = searchBox("Search the facts", () => list.restart());
  const asked = { ...user, kind: "fact", statuses: Object.keys(STATUSES), order: "by_subject" };
  const list = paged({
    limit: 40,
    fetch: (part) => own("memories", { ...asked, listing: { ...part, search: search.value } }),
    show: (facts) => chart(user, facts),
    none: () => empty("No facts to show", "They are read from what people say about themselves."),
  });
  const key = Object.entries(LOOKS).map(([look, label]) => h("li", h(`i.${look}`), label));
  return [h("div.toolbar", search, h("ul.legend", key)), h("div.card", list)];
}

function chart(user, facts) {
  const axis = axisFor(facts.flatMap((fact) => [start(fact), end(fact) ?? start(fact)]));
  const rules = () => axis.ticks.map(({ left }) => h("b", { style: { left } }));
  const row = (fact) => {
    const label = h("div.clamped", memoryLink(user, fact), meta(period(fact)));
    return h("div.lane", label, h("div.track", rules(), bar(fact, axis)));
  };
  const labels = axis.ticks.map(({ left, label }) => h("span", { style: { left } }, label));
  const bySubject = Map.groupBy(facts, (fact) => fact.subject.toLowerCase());
  return h(
    "div.timeline",
    h("div.lane.axis", { "aria-hidden": "true" }, h("span"), h("div.track", labels)),
    [...bySubject.values()].map((about) => [
      h("div.lane", h("h2", about[0].subject), h("div.track", rules())),
      about.map(row),
    ]),
  );
}

function bar(fact, axis) {
  const until = end(fact);
  const look = lookOf(fact);
  const width = `calc(${until ? axis.place(until) : "100%"} - ${axis.place(start(fact))})`;
  const style = { left: axis.place(start(fact)), width };
  return h(`i.${look}${fact.valid_to ? "" : ".open"}`, { style, title: LOOKS[look], role: "img" });
}

function lookOf(fact) {
  if (hasFaded(fact)) return "faded";
  const hasExpired = fact.status === "active" && fact.valid_to && end(fact) < Date.now();
  return hasExpired ? "archived" : fact.status;
}

/** Nobody said that it ended. It has only not come up for long. */
const hasFaded = (fact) => fact.status === "archived" && !fact.valid_to;

function period(fact) {
  if (fact.valid_to) return days(fact.valid_from, fact.valid_to);
  return [`since ${day(fact.valid_from)}`, hasFaded(fact) && "faded"];
}

function ending({ valid_to, archived_at }) {
  const ends = [valid_to, archived_at].filter(Boolean);
  return ends.sort((one, other) => Date.parse(one) - Date.parse(other))[0];
}

const start = (fact) => Date.parse(fact.valid_from);
const end = (fact) => ending(fact) && Math.max(start(fact), Date.parse(ending(fact)));

/** The time axis, with room after the last moment for the facts that still hold. */
function axisFor(moments) {
  const span = Math.max(Math.max(...moments) - Math.min(...moments), 2 * MONTH_MS);
  const [first, length] = [Math.min(...moments) - 0.04 * span, 1.2 * span];
  const place = (moment) => `${(100 * (moment - first)) / length}%`;
  const step = STEPS_IN_MONTHS.find((months) => length / (months * MONTH_MS) <= MAX_TICKS);
  const wording = step < 12 ? { year: "numeric", month: "short" } : { year: "numeric" };
  const ticks = [];
  const from = new Date(first);
  let month = step * Math.ceil((from.getFullYear() * 12 + from.getMonth() + 1) / step);
  for (; monthStart(month) < first + 0.95 * length; month += step) {
    const date = monthStart(month);
    ticks.push({ left: place(date), label: date.toLocaleDateString(undefined, wording) });
  }
  return { place, ticks };
}

const monthStart = (month) => new Date(Math.floor(month / 12), month % 12);
