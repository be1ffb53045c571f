// The Dead letters page: replaying, editing or discarding each one.

import { action, ask, edited } from "./actions.js";
import { own, v1Here } from "./api.js";
import { h } from "./dom.js";
import { moment } from "./format.js";
import { paged, refresh } from "./live.js";
import { elsewhere, empty, field, meta } from "./parts.js";
import { userLink } from "./users.js";

const SHOWN_CHARS = 2000;

export function deadLettersPage() {
  const list = paged({
    limit: 10,
    fetch: (listing) => own("letters", { listing }),
    show: (items) => h("ul.stack", items.map(row)),
    none: () => empty("No dead letters", "A row that cannot be taken in waits here for you."),
  });
  return [elsewhere("dead letters"), list];
}

function row(letter) {
  const isRow = letter.stage === "ingest";
  const origin = isRow ? [letter.source, letter.place] : "the LLM failed on this event";
  const text = tidy(letter.raw);
  return h(
    "li.card.stack",
    h(
      "div.spread",
      h(
        "div",
        h("h2", letter.cause),
        meta(letter.scope && userLink(letter.scope), origin, moment(letter.at)),
      ),
      h(
        "div.buttons",
        letter.replayable && action("Replay", "replay", () => replay(letter)),
        isRow && action("Edit", "replay", () => edit(letter)),
        action("Discard", "discard", () => discard(letter), { look: "danger" }),
      ),
    ),
    h("pre", text.length > SHOWN_CHARS ? `${text.slice(0, SHOWN_CHARS)}…` : text),
  );
}

async function replay(letter, fixed = null) {
  const report = await v1Here("replay", { letter_id: letter.id, fixed });
  await refresh();
  if (report.rejected) throw new Error(`Rejected again: ${report.rejections[0].cause}`);
  if (report.erased) return "An erasure covers it, so it was dropped.";
  if (report.duplicates) return "It was stored already, so nothing was added.";
  return letter.stage === "llm" ? "Queued for the LLM again." : "Taken in.";
}

function edit(letter) {
  const text = h("textarea.code", { required: true, rows: 12, spellcheck: "false", dir: "ltr" });
  text.value = tidy(letter.raw);
  const content = [h("p.muted", letter.cause), field("The event, as JSON", text)];
  return ask("Edit this row", content, {
    confirm: "Replay",
    submit: () => replay(letter, JSON.parse(text.value, keepDigits)),
  });
}

function discard(letter) {
  return ask("Discard this dead letter?", h("p", "Lorewell keeps no other copy of the row."), {
    confirm: "Discard",
    look: "danger",
    submit: () => edited(v1Here("discard", { letter_id: letter.id }), "Discarded."),
  });
}

/** Pretty-prints JSON, with characters in place of their escapes. */
function tidy(raw) {
  try {
    return JSON.stringify(JSON.parse(raw, keepDigits), null, 2);
  } catch {
    return raw;
  }
}

/** A numeric id past 2^53 would be rounded, and so become someone else's. */
function keepDigits(key, value, { source } = {}) {
  return typeof value === "number" && source ? JSON.rawJSON(source) : value;
}
