// The flywheel's daily report, with each measure's trend.

import { actionOfAll } from "./actions.js";
import { v1 } from "./api.js";
import { h, svg } from "./dom.js";
import { count, day, days, duration, number, percent } from "./format.js";
import { live, refresh } from "./live.js";
import { card, elsewhere, empty } from "./parts.js";

const ofMs = (ms) => duration(ms / 1000);
const ofDays = (age) => duration(age * 86_400);

/** By level and name: what to call each measure, and how to write its value. */
const LEVELS = {
  tools: {
    events: ["Events taken in", number],
    write_ms: ["Time to write an event", ofMs],
    recalls: ["Recalls", number],
    read_ms_p50: ["Time to recall, median", ofMs],
    read_ms_p95: ["Time to recall, p95", ofMs],
    precision: ["Judged items approved", percent],
    recall: ["Judged recalls that helped", percent],
    diversity: ["New words in an item", percent],
    noise: ["Weak items", percent],
  },
  agent: {
    replies: ["Replies", number],
    memory_rate: ["Replies that used memory", percent],
    added_ms: ["Time that memory added", ofMs],
    approval_with_memory: ["Approval with memory", percent],
    approval_without_memory: ["Approval without memory", percent],
  },
  system: {
    lag_seconds_p50: ["Lag until recallable, median", duration],
    age_days_p50: ["Age of what is recalled, median", ofDays],
    stale_served: ["Stale items served", number],
    contradictory_served: ["Disputed items served", number],
    secrets_masked: ["Secrets masked", number],
    erasures: ["Erasures", number],
    erasures_completed: ["Erasures gone from disk", number],
  },
};
const TITLES = { tools: "Memory", agent: "The agent", system: "The system" };
const [WIDTH, HEIGHT, MARGIN] = [110, 24, 3];

export function measuresPage() {
  const running = actionOfAll("Run the flywheel now", "flywheel", run, { look: "primary" });
  return [h("div.corner", running), elsewhere("measures", "lorewell flywheel"), live(report)];
}

async function run() {
  const { feedback } = await v1("flywheel");
  await refresh();
  return `Learnt from ${count(feedback.signals, "new signal")}.`;
}

async function report() {
  const reports = await v1("measures");
  if (!reports.length) return empty("No measures yet", "Each run of the flywheel adds its day.");
  const [first, last] = [reports[0].day, reports.at(-1).day];
  const trend = reports.length > 1 && ` The lines run from zero up, over ${days(first, last)}.`;
  const level = (name) => card(TITLES[name], h("ul.list.measures", rows(name, reports)));
  return [
    h("p.muted", `The figures are of ${day(last)}. A dash means nothing to measure.`, trend),
    h("div.columns", Object.keys(LEVELS).map(level)),
  ];
}

function rows(level, reports) {
  return Object.entries(LEVELS[level]).map(([name, [label, write]]) => {
    const values = reports.map((each) => each[level][name]);
    const written = values.map((value) => (value === null ? "–" : write(value)));
    const told = reports.map((each, at) => `${day(each.day)}: ${written[at]}`).join("\n");
    return h("li", h("span", label), sparkline(values, told), h("strong.number", written.at(-1)));
  });
}

function sparkline(values, told) {
  if (values.length < 2) return h("span");
  const top = Math.max(...values) || 1;
  const point = (value, at) => [
    MARGIN + ((WIDTH - 2 * MARGIN) * at) / (values.length - 1),
    HEIGHT - MARGIN - ((HEIGHT - 2 * MARGIN) * value) / top,
  ];
  const points = values.flatMap((value, at) => (value === null ? [] : [point(value, at)]));
  const [cx, cy] = points.at(-1) ?? [];
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img" },
    svg("title", {}, told),
    svg("polyline", { points: points.join(" ") }),
    points.length > 0 && svg("circle", { cx, cy, r: 2.5 }),
  );
}
