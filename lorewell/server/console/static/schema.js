// A tenant's own types of fact: the version in force, and the earlier ones.

import { v1 } from "./api.js";
import { h } from "./dom.js";
import { count, moment } from "./format.js";
import { live } from "./live.js";
import { badge, card, empty, meta } from "./parts.js";
import { tenantChoice } from "./tenant.js";

export function schemaPage(tenant) {
  return [tenantChoice(tenant), live(() => versions(tenant))];
}

async function versions(tenant) {
  const found = await v1("schemas", { tenant });
  if (!found.length) return empty("No types are declared", "Declare them with lorewell schema set.");
  return found.toReversed().map(({ version, set_at, types }, at) =>
    card(
      `Version ${version}`,
      meta(!at && badge("in force", "good"), `set ${moment(set_at)}`, count(types.length, "type")),
      h("ul.list", types.map(row)),
    ),
  );
}

function row(type) {
  return h(
    "li",
    h("strong", type.name),
    h("p.prose", type.description),
    h("p.prose.muted", type.examples.join(" · ")),
    meta(
      type.never_stored ? badge("never stored", "bad") : type.many ? "many values" : "one value",
      type.always_told && badge("always told", "good"),
      type.lasts_days && `lasts ${count(type.lasts_days, "day")}`,
      type.values.join(", "),
    ),
  );
}
