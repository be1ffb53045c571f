// The list of users.

import { action } from "./actions.js";
import { addressOfUser } from "./address.js";
import { own } from "./api.js";
import { h } from "./dom.js";
import { day, number } from "./format.js";
import { paged } from "./live.js";
import { badge, elsewhere, empty, searchBox, table } from "./parts.js";

export function usersPage() {
  const search = searchBox("Search user ids", () => list.restart());
  const list = paged({
    fetch: (listing) => own("users", { listing: { ...listing, search: search.value } }),
    show: usersTable,
    none: () =>
      search.value
        ? empty("No user matches", "The search looks for this text within each user’s id.")
        : empty("No users yet", ["Take in a history with ", h("code", "lorewell run FILE"), "."]),
  });
  return [elsewhere("users"), h("div.toolbar", search), h("div.card", list)];
}

export function userLink(scope) {
  if (scope.is_space) return [h("bdi", scope.user_id), " ", badge("space")];
  const open = async () => {
    location.hash = addressOfUser((await own("user", scope)).key);
  };
  return action(scope.user_id, "user", open, { look: "link" });
}

function usersTable(users) {
  const hasTenants = users.some(({ scope }) => scope.tenant !== "default");
  const disputes = ({ disputed }) => disputed > 0 && badge(`${disputed} disputed`, "warn");
  const held = (user) => user.held && [" ", badge("held back", "warn")];
  const link = ({ key, scope }) => h("a", { href: addressOfUser(key) }, scope.user_id);
  return table(
    {
      User: (user) => [link(user), " ", disputes(user), held(user)],
      Tenant: hasTenants && ((user) => user.scope.tenant),
      "Events#": (user) => number(user.events),
      "Facts#": (user) => number(user.facts),
      "Last heard#": (user) => user.last_event && day(user.last_event),
    },
    users,
  );
}
