// Hiding an amount, a goal or a list item that was misread, by deleting the passages behind it.

import { action, ask } from "./actions.js";
import { own, v1 } from "./api.js";
import { h } from "./dom.js";
import { day } from "./format.js";
import { refresh } from "./live.js";
import { meta } from "./parts.js";

const EFFECT = "The ticked words leave recall, and so does every amount or item that they hold.";

export function hideButton(user, row) {
  const key = `hide ${row.sources[0]} ${row.text ?? row.value}`;
  return action("Hide", "delete", () => hide(user, row), { look: "link danger", key });
}

async function hide(user, row) {
  const passages = await own("tagged_passages", { ...user, event_ids: row.sources });
  if (!passages.length) return refresh().then(() => "Its words are gone already.");
  const boxes = passages.map((it) =>
    h("input", { type: "checkbox", value: it.id, checked: tellsOf(row, it, passages) }),
  );
  const option = ({ text, last_confirmed }, at) =>
    h("label.option", boxes[at], h("div", h("blockquote", text), meta(day(last_confirmed))));
  return ask("Hide what was misread?", [h("div", passages.map(option)), h("p", EFFECT)], {
    confirm: "Delete",
    look: "danger",
    async submit() {
      const ticked = boxes.filter((box) => box.checked);
      if (!ticked.length) throw new Error("Tick the words to delete.");
      try {
        for (const box of ticked) await v1("delete", { ...user, memory_id: box.value });
      } finally {
        await refresh();
      }
      return "Deleted. To undo it, see the passages under Changes.";
    },
  });
}

/** A row cites whole turns, and the other passages of a long one may be about other things. */
function tellsOf(row, passage, passages) {
  const ofTurn = passages.filter((it) => it.sources.at(-1) === passage.sources.at(-1));
  if (ofTurn.length === 1) return true;
  return row.memory_id ? row.memory_id === passage.id : passage.text.includes(row.text);
}
