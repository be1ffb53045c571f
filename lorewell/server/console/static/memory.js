// One memory, in a drawer: what it says, where that came from, what happened to it, and edits.

import { action, edited, modal } from "./actions.js";
import { v1 } from "./api.js";
import { changesOfMemory } from "./changes.js";
import { correct, retract, setValue } from "./correction.js";
import { h } from "./dom.js";
import { eraseButton } from "./erasure.js";
import { capital, day, moment, percent, words } from "./format.js";
import { live, paged, pagesOf } from "./live.js";
import { badge, definitions, meta } from "./parts.js";

export const KINDS = { fact: "fact", episode: "passage", summary: "summary" };
const ROWS = 8;

export function memoryLink(user, { id, text }) {
  const onclick = () => openMemory(user, id);
  return h("button.link", { "data-key": id, onclick }, h("span", text));
}

/** Badges for whatever is out of the ordinary, or null. */
export function marks({ status, pinned, keyed, project }) {
  const badges = [
    status !== "active" && badge(status),
    pinned && badge("pinned"),
    keyed && badge("product record"),
    project && h("span.badge.plain", "project ", h("bdi", project)),
  ].filter(Boolean);
  return badges.length ? h("span.badges", badges) : null;
}

export function settleButton(user, fact) {
  const settle = () => edited(v1("settle", { ...user, memory_id: fact.id }), "Settled.");
  return fact.status === "disputed" && action("This is right", "settle", settle);
}

export function openMemory(user, id) {
  const content = live(() => details(user, id));
  const close = h("button.close", { onclick: () => drawer.close() }, "Close");
  const drawer = modal("dialog.drawer", "Memory", h("div", close, content));
  drawer.onclick = (event) => event.target === drawer && drawer.close();
}

async function details(user, id) {
  const memory = await v1("get", { ...user, memory_id: id });
  return [
    meta(capital(KINDS[memory.kind]), memory.title, marks(memory)),
    h(memory.kind === "fact" ? "p.lead" : "p.prose", memory.text),
    h("div.buttons", edits(user, memory)),
    definitions({
      ...(memory.kind === "fact" ? ofFact(user, memory) : ofTalk(memory)),
      Metadata: memory.metadata && h("code", JSON.stringify(memory.metadata)),
    }),
    h("section", { "aria-label": "Sources" }, h("h3", "Sources"), sources(user, memory)),
    h("section", { "aria-label": "Changes" }, h("h3", "Changes"), changesOfMemory(user, id, ROWS)),
  ];
}

function ofFact(user, fact) {
  const other = (id, text) => memoryLink(user, { id, text });
  const rivals = fact.disputed_with.map((id) => h("div", other(id, "a rival")));
  return {
    Subject: fact.subject,
    Predicate: words(fact.predicate),
    Object: fact.object,
    Category: fact.category,
    Type: fact.schema_version && `declared, in version ${fact.schema_version} of the schema`,
    "Holds from": day(fact.valid_from),
    Until: fact.valid_to && day(fact.valid_to),
    "Happens on": fact.happens_on && day(fact.happens_on),
    Confidence: percent(fact.confidence),
    Importance: percent(fact.importance),
    "Replaced by": fact.superseded_by && other(fact.superseded_by, "a later fact"),
    "Disputed by": rivals.length > 0 && rivals,
  };
}

function ofTalk(memory) {
  return {
    "Said by": memory.speaker ?? memory.role,
    From: moment(memory.first_seen),
    To: memory.last_confirmed !== memory.first_seen && moment(memory.last_confirmed),
    Importance: percent(memory.importance),
  };
}

function edits(user, memory) {
  if (memory.status === "deleted") return h("p.muted", "To bring it back, undo that below.");
  const target = { ...user, memory_id: memory.id };
  const edit = (operation, done, options) =>
    action(capital(operation), operation, () => edited(v1(operation, target), done), options);
  const isCurrent = memory.kind === "fact" && !memory.superseded_by;
  const [label, operation, change] = memory.keyed
    ? ["Set value", "set_fact", setValue]
    : ["Correct", "correct", correct];
  return [
    isCurrent && action(label, operation, () => change(user, memory), { look: "primary" }),
    settleButton(user, memory),
    memory.kind === "fact" && action("Never true", "correct", () => retract(user, memory)),
    memory.pinned
      ? edit("unpin", "Unpinned.", { key: "pin" })
      : edit("pin", "Pinned. It will not fade.", { key: "pin" }),
    edit("delete", "Deleted. It can be undone.", { look: "danger" }),
  ];
}

function sources(user, memory) {
  const idsOf = pagesOf(() => memory.sources.toReversed());
  const source = ([id, event]) =>
    event
      ? h(
          "li",
          h("blockquote", event.key ? `${event.key}: ${event.value || "ended"}` : event.content),
          meta(
            event.key ? "the product" : (event.speaker ?? event.role),
            moment(event.occurred_at),
            h("code", id),
            eraseButton("event", { ...user, event_id: id }, "link danger"),
          ),
        )
      : h("li", meta(h("code", id), "past retention, and so gone"));
  return paged({
    limit: ROWS,
    async fetch(listing) {
      const { items: ids, total } = await idsOf(listing);
      const events = await v1("events", { ...user, event_ids: ids });
      return { items: ids.map((id) => [id, events.find((it) => it.event_id === id)]), total };
    },
    show: (found) => h("ul.list", found.map(source)),
    none: () => h("p.muted", "None."),
  });
}
