// The Review page: choosing which users' procedures are shared with everyone.

import { action, actionOfAll, ask, edited } from "./actions.js";
import { own, v1 } from "./api.js";
import { h } from "./dom.js";
import { paged } from "./live.js";
import { choice, elsewhere, empty, field } from "./parts.js";
import { procedureList, proposeAgain, wordingOf } from "./procedures.js";
import { tenantChoice } from "./tenant.js";
import { userLink } from "./users.js";

const LABEL_CHARS = 60;

const currentOf = ({ versions, version }) => versions.find((it) => it.number === version);

export function reviewPage(tenant) {
  return [
    tenantChoice(tenant),
    elsewhere("proposals", "lorewell procedures"),
    h("h2", "Proposals"),
    proposals(tenant),
    h("h2", "Shared with everyone"),
    shared(tenant),
  ];
}

function proposals(tenant) {
  const row = (proposal) => {
    const user = { tenant, user_id: proposal.user_id };
    return h(
      "li.card.spread",
      wordingOf(proposal, currentOf(proposal), userLink(user)),
      h(
        "div.buttons",
        actionOfAll("Share", "approve_procedure", () => share(tenant, proposal)),
        action("Decline", "decline_procedure", () => decline(user, proposal)),
      ),
    );
  };
  return paged({
    limit: 10,
    fetch: (listing) => own("page_of_proposals", { tenant, listing }),
    show: (found) => h("ul.stack", found.map(row)),
    none: () => empty("Nothing to review", "Instructions and lessons that users teach wait here."),
  });
}

async function share(tenant, proposal) {
  const text = h("textarea", { required: true, rows: 4 }, currentOf(proposal).text);
  const older = (await v1("shared_procedures", { tenant })).map(({ id, versions }) => {
    return [id, `in place of: ${versions.at(-1).text.slice(0, LABEL_CHARS)}`];
  });
  const place = choice("Place", { "": "as a new procedure", ...Object.fromEntries(older) });
  const agent = h("bdi", proposal.agent_id ?? "any agent");
  const content = [
    h("p", "Every user of ", agent, " will get it."),
    h("p", "Contact details will be masked. Take out names, and whatever else is personal."),
    field("Its words", text),
    older.length > 0 && place,
  ];
  const submit = () => {
    const edits = { text: text.value, replaces: place.value || null };
    return edited(v1("approve_procedure", { tenant, proposal, ...edits }), "Shared.");
  };
  return ask("Share this procedure", content, { confirm: "Share", submit });
}

function decline(user, proposal) {
  const content = [
    h("blockquote", currentOf(proposal).text),
    h("p", "Its own user keeps it. Their Procedures page can propose it again."),
  ];
  const done = ["Left to its own user. ", proposeAgain("Undo", user, proposal)];
  return ask("Decline this proposal?", content, {
    confirm: "Decline",
    submit: () => edited(v1("decline_procedure", { ...user, procedure_id: proposal.id }), done),
  });
}

function shared(tenant) {
  return procedureList({ tenant }, {
    listing: "shared_procedures",
    switching: "roll_back_shared_procedure",
    control: actionOfAll,
    none: () => empty("None is shared", "A proposal that you share is listed here."),
  });
}
