// The Recall page: querying a user's memory, now or as of a past day, and giving feedback.

import { action, ask } from "./actions.js";
import { own, v1 } from "./api.js";
import { fill, h } from "./dom.js";
import { capital, count, day, percent } from "./format.js";
import { live } from "./live.js";
import { KINDS, marks, memoryLink } from "./memory.js";
import { badge, card, debounced, empty, field, fold, gauge, meta, notice } from "./parts.js";
import { explanation } from "./reasons.js";

const DAY_MS = 86_400_000;
const INTENTS = {
  none: "nothing that memory holds",
  profile: "who they are",
  time_range: "a period",
  overview: "a recap",
  episodes: "what was said",
};
const ROLLUPS = { totals: "Totals", list: "Open items", document: "Document" };

export function recallPage(user) {
  let asked = "";
  const again = () => results.reload();
  const query = h("input", { type: "search", "aria-label": "Question", required: true });
  query.placeholder = "Where do I live?";
  const history = h("input", { type: "checkbox", onchange: again });
  const agent = h("input", { placeholder: "None", size: 10, onchange: again });
  const project = h("input", { placeholder: "All", size: 10, onchange: again });
  const where = h("input", { placeholder: '{"ticket": "T-1"}', size: 18, onchange: again });
  const date = h("input", { type: "date", min: "1900-01-01", max: "2999-12-31" });
  date.onchange = debounced(again);
  const results = live(async () => {
    if (!asked) return empty("Ask something", "You get what a product would, with the reasons.");
    const as_of = date.value && date.validity.valid ? new Date(`${date.value}T23:59:59`) : null;
    const request = { ...user, query: asked, as_of, history: history.checked };
    const filters = { project: project.value.trim() || null, where: filterIn(where.value) };
    if (filters.where === undefined) return notice("warn", `Write the filter as ${where.placeholder}.`);
    const asked_by = agent.value || null;
    const [explained, shared] = await Promise.all([
      own("explain", { ...request, ...filters, asked_by }),
      as_of ? null : v1("shared_memories", { ...user, ...filters, query: asked }),
    ]);
    return [answer(user, explained), shared && fromSpaces(shared)];
  });
  const onsubmit = (event) => {
    event.preventDefault();
    asked = query.value;
    again();
  };
  const options = [
    field("As of (today, if empty)", date),
    dateSlider(user, date),
    field("Asked by agent", agent),
    field("Project", project),
    field("Filter", where),
    h("label.check", history, "Include what no longer holds"),
  ];
  const asking = h("div.toolbar.wide", query, h("button.primary", "Recall"));
  return [h("form.card.stack", { onsubmit }, asking, h("div.options", options)), results];
}

/** Null for no filter, and undefined for text that is not JSON. */
function filterIn(text) {
  try {
    return JSON.parse(text.trim() || "null");
  } catch {
    return undefined;
  }
}

/** Runs from the user's first event to their last. Its far end stands for today. */
function dateSlider(user, date) {
  const slider = h("input", { type: "range", disabled: true });
  const labelled = field("Move the date", slider);
  const dayOf = (moment) => Math.floor(Date.parse(moment) / DAY_MS);
  const prepare = ({ first_event, last_event }) => {
    if (!first_event) return;
    const [min, max] = [dayOf(first_event) - 1, dayOf(last_event) + 1];
    Object.assign(slider, { min, max, value: max, disabled: false });
  };
  // If this fails, drop the slider. The date can still be typed, and a recall shows the error.
  own("user", user).then(prepare, () => labelled.remove());
  slider.oninput = () => {
    date.valueAsNumber = slider.value === slider.max ? NaN : slider.value * DAY_MS;
    slider.ariaValueText = date.value ? day(date.value) : "today";
    date.onchange();
  };
  date.oninput = () => (slider.value = date.value ? dayOf(date.value) : slider.max);
  return labelled;
}

function answer(user, { recall, reasons }) {
  const learnt = recall.procedures.map(({ kind, text }) =>
    notice("good", h("strong", `${capital(kind)}:`), " ", h("bdi", text)),
  );
  if (!recall.items.length && !recall.rollups.length) {
    return [learnt, empty("Nothing was recalled", "Try other words, or a later date.")];
  }
  const intent = `read as asking for ${INTENTS[recall.intent] ?? recall.intent}`;
  const correcting = action("Send a correction", "ingest", () => correct(user, recall));
  return [
    h("div.spread", meta(count(recall.items.length, "result"), intent), correcting),
    !recall.rollups.length &&
      recall.items.every((item) => item.weak) &&
      notice("plain", "All of these are weak, so memory probably holds no answer."),
    learnt,
    recall.questions.map((question) => notice("warn", question.text)),
    recall.rollups.map(rollup),
    h("ol.results", recall.items.map((item, at) => result(user, recall, item, reasons[at], !at))),
    fold("The block for a prompt", h("pre", recall.context), meta(count(recall.tokens, "token"))),
  ];
}

function result(user, recall, item, reasons, isFirst) {
  const title = "The chance that it bears on the question";
  const facts = meta(KINDS[item.kind], day(item.said_on), marks(item), item.weak && badge("weak"));
  return h(
    "li.card.result",
    h("div.score", { title }, h("strong", percent(item.score)), gauge(item.score)),
    h("div.clamped", memoryLink(user, item), facts, item.later.map(laterTurn)),
    verdicts(user, recall, item),
    explanation(item.explanation.found_by, reasons, isFirst),
  );
}

/** An answer that was worked out from many turns, in the words that a model is told. */
function rollup({ kind, heading, lines, sources }) {
  return card(
    ROLLUPS[kind],
    h("p.muted", heading),
    h("ul.list", lines.map((line) => h("li", h("p", line.replace(/^- /, ""))))),
    meta(`from ${count(sources.length, "turn")}`),
  );
}

/** What a prompt would be offered by the spaces that the user may read. */
function fromSpaces({ items, problems }) {
  const note = ({ space, said_on, text, later }) =>
    h("li", h("p", text), meta(h("bdi", space), day(said_on)), later.map(laterTurn));
  return [
    problems.map((problem) => notice("warn", problem)),
    items.length > 0 && card("From shared spaces", h("ul.list", items.map(note))),
  ];
}

/** Something said after a result that may change it. A prompt shows the model these too. */
function laterTurn({ said_on, text }) {
  return h("div.later", meta(`Said later, on ${day(said_on)}`), h("p", text));
}

function verdicts(user, recall, item) {
  const buttons = h("div.buttons");
  let latest = null;
  const verdict = (label, signal) =>
    action(label, "ingest", async (button) => {
      if (button === latest && button.ariaPressed === "true") return null;
      latest = button;
      await sendFeedback(user, recall, { signal, memory_ids: [item.id] });
      // The last click wins, whichever request is answered first.
      if (button !== latest) return null;
      for (const each of buttons.children) each.ariaPressed = String(each === button);
      return "Feedback sent.";
    });
  return fill(buttons, verdict("Helpful", "like"), verdict("Not helpful", "dislike"));
}

function correct(user, recall) {
  const text = h("textarea", { required: true, rows: 3 });
  return ask("Send a correction", field("What the answer should have been", text), {
    confirm: "Send",
    async submit() {
      await sendFeedback(user, recall, { signal: "correction", content: text.value });
      return "Feedback sent.";
    },
  });
}

async function sendFeedback(user, recall, details) {
  const event = { ...user, ...details, kind: "feedback", target: recall.id };
  const { rejections } = await v1("ingest", { events: [{ ...event, occurred_at: new Date() }] });
  if (rejections.length) throw new Error(rejections[0].cause);
}
