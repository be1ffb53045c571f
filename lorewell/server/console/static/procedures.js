// Learnt instructions and lessons, with their versions: a user's own, and those that are shared.

import { action, edited } from "./actions.js";
import { v1 } from "./api.js";
import { h } from "./dom.js";
import { count, day } from "./format.js";
import { paged, pagesOf } from "./live.js";
import { badge, empty, meta } from "./parts.js";

export function proceduresPage(user) {
  return procedureList(user, {
    listing: "procedures",
    switching: "roll_back_procedure",
    control: action,
    besides: (procedure) =>
      procedure.version <= procedure.reviewed && proposeAgain("Propose again", user, procedure),
    none: () => empty("No procedures yet", "The flywheel learns them from corrections."),
  });
}

export function proposeAgain(label, user, { id }) {
  const call = () => v1("decline_procedure", { ...user, procedure_id: id, declined: false });
  return action(label, "decline_procedure", () => edited(call(), "Proposed again."), { key: id });
}

/**
 * `listing` and `switching` name operations that take `whose` as arguments. Version 0 is off.
 * `besides` makes a further control for the version in force.
 */
export function procedureList(whose, { listing, switching, control, besides, none }) {
  const switchButton = (procedure_id, to) => {
    const [label, done] = to
      ? ["Put in force", `Version ${to} is in force.`]
      : ["Turn off", "Turned off."];
    const call = () => edited(v1(switching, { ...whose, procedure_id, to }), done);
    return control(label, switching, call, { key: procedure_id });
  };
  const version = (procedure, wording) => {
    const inForce = wording.number === procedure.version;
    return h(
      "li.spread",
      wordingOf(procedure, wording, inForce && badge("in force", "good")),
      h(
        "div.buttons",
        switchButton(procedure.id, inForce ? 0 : wording.number),
        inForce && besides?.(procedure),
      ),
    );
  };
  const versions = (procedure) =>
    h("li.card", h("ul.list", procedure.versions.toReversed().map((it) => version(procedure, it))));
  return paged({
    limit: 10,
    fetch: pagesOf(() => v1(listing, whose)),
    show: (procedures) => h("ul.stack", procedures.map(versions)),
    none,
  });
}

export function wordingOf({ kind, agent_id }, wording, ...remarks) {
  const judged = wording.successes + wording.failures;
  return h(
    "div",
    h("p.prose", wording.text),
    kind === "lesson" && wording.task && h("p.muted", `For tasks like: ${wording.task}`),
    meta(
      remarks,
      `${kind}, version ${wording.number}`,
      agent_id && `for ${agent_id}`,
      `learnt ${day(wording.learnt_at)} from ${count(wording.evidence.length, "event")}`,
      judged > 0 && `${wording.successes} of ${count(judged, "reply", "replies")} went well`,
    ),
  );
}
