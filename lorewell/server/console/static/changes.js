// The change log, of a user, of one memory or of one run, with undo.

import { action, ask } from "./actions.js";
import { own, v1 } from "./api.js";
import { h } from "./dom.js";
import { moment } from "./format.js";
import { paged, refresh } from "./live.js";
import { KIND_CHOICES } from "./memories.js";
import { memoryLink } from "./memory.js";
import { badge, choice, empty, meta } from "./parts.js";
import { userLink } from "./users.js";

export function changesPage(user) {
  const kind = choice("Kind", { ...KIND_CHOICES, "": "everything" }, () => list.restart());
  const list = changeList((each) => row(each, subject(each)), {
    fetch: (listing) => own("changes", { ...user, kind: kind.value || null, listing }),
    none: () => empty("No changes", "Each is logged here as it happens, with its cause."),
  });
  return [h("div.toolbar", kind), h("div.card", list)];
}

export function changesOfMemory(user, memory_id, limit) {
  return changeList((each) => row(each), {
    limit,
    fetch: (listing) => own("changes", { ...user, memory_id, listing }),
    none: () => h("p.muted", "None."),
  });
}

export function changesOfRun(run) {
  return changeList((each) => row(each, subject(each), userLink(each.scope)), {
    limit: 10,
    fetch: (listing) => own("changes_of_run", { now: run.now, listing }),
    none: () => h("p.muted", "None of them is at this server any more."),
  });
}

function changeList(line, paging) {
  return paged({ ...paging, show: (changes) => h("ul.list", changes.map(line)) });
}

function subject({ scope, change, text }) {
  if (text === null) return h("p.muted", "A memory that has since been merged or withdrawn");
  return scope.is_space ? h("p", text) : memoryLink(scope, { id: change.memory_id, text });
}

function row({ scope, change, text }, heading, whose) {
  const undoable = change.inputs.length > 0 && !scope.is_space;
  const [, later] = change.cause.match(/^replaced by (\w+)$/) ?? [];
  const cause =
    later && !scope.is_space
      ? ["replaced by ", memoryLink(scope, { id: later, text: "a later fact" })]
      : plainly(change.cause);
  return h(
    "li.change.clamped",
    h("span", badge(change.action)),
    h("div", heading, meta(whose, h("span", { title: change.cause }, cause), moment(change.at))),
    undoable && action("Undo", "undo", () => undo(scope, change, text), { key: change.id }),
  );
}

/** Rewords a cause without the ids of events, memories and changes, which tell a reader nothing. */
function plainly(cause) {
  return cause
    .replace(/ in event .*/s, "")
    .replace(/^replaced by \w+$/, "replaced by a later fact")
    .replace(/^undo of \w+$/, "by an undo");
}

function undo(user, change, text) {
  const content = [
    text && h("blockquote", text),
    meta(badge(change.action), plainly(change.cause), moment(change.at)),
    h("p", "This takes back what caused the change. No later run makes it again."),
  ];
  return ask("Undo this change?", content, {
    confirm: "Undo",
    async submit() {
      const changes = await v1("undo", { ...user, change_id: change.id });
      await refresh();
      return changes.length ? "Undone." : "Nothing changed. It may have been undone before.";
    },
  });
}
