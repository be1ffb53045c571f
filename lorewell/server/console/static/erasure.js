// Erasing a user, a session or an event, and showing the receipt.

import { actionOfAll, ask, tell } from "./actions.js";
import { v1 } from "./api.js";
import { closeDialogs, h } from "./dom.js";
import { count } from "./format.js";
import { forgetPages, refresh } from "./live.js";
import { field } from "./parts.js";

/** `selection` is a user, with the id of the session or the event if `what` is one. */
export function eraseButton(what, selection, look = "danger") {
  return actionOfAll(`Erase this ${what}`, "erase", () => erase(what, selection), { look });
}

async function erase(what, selection) {
  const warning = `The ${what} goes at once and for good, with all that was made from it.`;
  const named = selection.event_id ?? selection.session_id ?? selection.user_id;
  const word = h("input", { required: true, pattern: "erase", autocapitalize: "off" });
  const receipt = await ask(
    `Erase this ${what}?`,
    [h("pre", named), h("p", warning), field("Type “erase” to confirm", word)],
    { confirm: "Erase", look: "danger", submit: () => v1("erase", selection) },
  );
  if (!receipt) return;
  closeDialogs();
  forgetPages();
  await refresh();
  const gone = [
    count(receipt.events, "event"),
    count(receipt.episodes, "passage"),
    count(receipt.facts, "fact"),
    count(receipt.summaries, "summary", "summaries"),
    count(receipt.procedures, "procedure"),
    count(receipt.saved_values, "saved value"),
    count(receipt.training_rows, "training row"),
  ];
  const trained = receipt.models.map((name) => `The model ${name} was trained on their rows.`);
  const href = URL.createObjectURL(new Blob([JSON.stringify(receipt)]));
  const download = `receipt-${Date.parse(receipt.cut_off)}.json`;
  await tell("Erased", [
    h("p", `Gone: ${gone.join(", ")}. The bytes leave the disk with the next night or purge.`),
    h("h3", "Out of Lorewell’s reach"),
    h("ul.muted", [...receipt.out_of_reach, ...trained].map((remark) => h("li", remark))),
    h("p", h("a", { href, download }, "Save the receipt"), ". A restore can erase again from it."),
  ]);
  URL.revokeObjectURL(href);
  // The menu still shows the erased user.
  if (what === "user") location.reload();
}
