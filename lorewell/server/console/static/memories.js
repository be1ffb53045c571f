// A user's facts, passages and summaries, to page through and to search.

import { own } from "./api.js";
import { h } from "./dom.js";
import { count, day } from "./format.js";
import { paged } from "./live.js";
import { KINDS, marks, memoryLink } from "./memory.js";
import { choice, empty, meta, searchBox } from "./parts.js";

export const KIND_CHOICES = { fact: "facts", episode: "passages", summary: "summaries" };
const STATUSES = ["active", "disputed", "superseded", "archived", "deleted"];
const ADVICE = {
  "": "They are made from what is said to your product.",
  fact: "Facts are read from what people say about themselves.",
  episode: "Each turn of a user or an assistant is kept as passages.",
  summary: "The nightly run writes them.",
};

export function memoriesPage(user) {
  const restart = () => list.restart();
  const statuses = { [STATUSES]: "any status", ...Object.fromEntries(STATUSES.map((s) => [s, s])) };
  const search = searchBox("Search the text", restart);
  const kind = choice("Kind", { "": "everything", ...KIND_CHOICES }, restart);
  const status = choice("Status", statuses, restart);
  const list = paged({
    fetch: (listing) =>
      own("memories", {
        ...user,
        kind: kind.value || null,
        statuses: status.value.split(","),
        listing: { ...listing, search: search.value },
      }),
    show: (memories) => h("ul.list", memories.map((memory) => row(user, memory))),
    none: () =>
      search.value || status.selectedIndex
        ? empty("Nothing matches", "This looks for exact text. Recall searches by meaning.")
        : empty(`No ${KIND_CHOICES[kind.value] ?? "memories"} yet`, ADVICE[kind.value]),
  });
  return [h("div.toolbar", search, kind, status), h("div.card", list)];
}

function row(user, memory) {
  return h(
    "li.clamped",
    memoryLink(user, memory),
    meta(
      KINDS[memory.kind],
      memory.category ?? memory.title ?? memory.speaker ?? memory.role,
      day(memory.last_confirmed),
      memory.kind !== "episode" && count(memory.sources.length, "source"),
      marks(memory),
    ),
  );
}
