// The Profile page: a user's main facts and open disputes, with export, opt-out and erasure.

import { action, actionOfAll, ask, edited } from "./actions.js";
import { may, own, stream, v1 } from "./api.js";
import { h } from "./dom.js";
import { eraseButton } from "./erasure.js";
import { count, day, number } from "./format.js";
import { live } from "./live.js";
import { marks, memoryLink, settleButton } from "./memory.js";
import { card, empty, field, meta, notice, onlyBy, tile } from "./parts.js";

const CATEGORIES = {
  keyed: "From the product",
  always_told: "Always told",
  identity: "Identity",
  health: "Health",
  relation: "People",
  instruction: "Standing instructions",
  preference: "Preferences",
};
const REVOKE_AFTER_MS = 60_000;

export function profilePage(user) {
  const adding = action("Add a fact", "add", () => addFact(user), { look: "primary" });
  return [h("div.corner", adding), live(() => profile(user))];
}

async function profile(user) {
  const [outline, facts] = await Promise.all([own("user", user), v1("profile", user)]);
  if (!outline.events && !outline.facts) {
    return empty("Nothing is known of this user", "They have sent no events, or were erased.");
  }
  const disputes = outline.disputed ? await v1("questions", user) : [];
  return [
    outline.held && notice("warn", `The last nightly run held this user back: ${outline.held}`),
    h(
      "div.tiles",
      tile("Events", number(outline.events)),
      tile("Facts", number(outline.facts)),
      outline.last_event && [
        tile("First heard", day(outline.first_event)),
        tile("Last heard", day(outline.last_event)),
      ],
    ),
    disputes.map((question) => dispute(user, question)),
    facts.length
      ? h("div.columns", byCategory(user, facts))
      : empty("No profile yet", "It fills as they say who they are. Memories has all the rest."),
    may("erase") && (await theirData(user)),
  ];
}

function byCategory(user, facts) {
  const titleOf = (fact) =>
    CATEGORIES[["keyed", "always_told"].find((mark) => fact[mark]) ?? fact.category] ?? "Pinned";
  const groups = Map.groupBy(facts, titleOf);
  const item = (fact) =>
    h(
      "li",
      memoryLink(user, fact),
      meta(`since ${day(fact.valid_from)}`, count(fact.sources.length, "source"), marks(fact)),
    );
  return [...Object.values(CATEGORIES), "Pinned"]
    .filter((title) => groups.has(title))
    .map((title) => card(title, h("ul.list", groups.get(title).map(item))));
}

function dispute(user, question) {
  const side = (fact) => h("li.spread", memoryLink(user, fact), settleButton(user, fact));
  const section = card("Which is right?", h("ul.list", question.options.map(side)));
  section.classList.add("warn");
  return section;
}

function addFact(user) {
  const text = h("input", { required: true, placeholder: "I am allergic to sesame." });
  return ask("Add a fact", field("The fact, as they would say it", text), {
    confirm: "Add",
    submit: () => edited(v1("add", { ...user, text: text.value }), "Added."),
  });
}

async function theirData(user) {
  const about = "An export holds every event, memory and change. Erasure cannot be undone.";
  const exporting = action("Export", "export_lines", () => download(user));
  const exportOrErase = h(
    "li.spread",
    h("p.muted", about, " ", onlyBy("lorewell erase")),
    h("div.buttons", exporting, eraseButton("user", user)),
  );
  const isOut = await own("has_opted_out", user);
  return card("Their data", h("ul.list", training(user, isOut), exportOrErase));
}

function training(user, isOut) {
  const state = isOut
    ? "They have opted out of data sets, proposals and the ranker’s fit."
    : "Their feedback may go into data sets, proposals and the ranker’s fit.";
  const change = () => edited(v1("opt_out", { ...user, opted_out: !isOut }), "Saved.");
  return h(
    "li.spread",
    h("p.muted", state, " ", onlyBy("lorewell opt-out")),
    actionOfAll(isOut ? "Opt in" : "Opt out", "opt_out", change, { key: "consent" }),
  );
}

async function download(user) {
  const href = URL.createObjectURL(await stream("export_lines", user));
  h("a", { href, download: "lorewell-export.jsonl" }).click();
  setTimeout(() => URL.revokeObjectURL(href), REVOKE_AFTER_MS);
  return "Exported.";
}
