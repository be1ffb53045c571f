// Choosing the tenant that a page is about.

import { addressOf, currentAddress } from "./address.js";
import { access } from "./api.js";
import { h } from "./dom.js";
import { field } from "./parts.js";

/** A field for the tenant, or null if the key is bound to one. */
export function tenantChoice(tenant) {
  if (access.rights.tenant) return null;
  const name = h("input", { value: tenant });
  name.onchange = () => {
    location.hash = addressOf(currentAddress().page, { tenant: name.value || "default" });
  };
  return h("div.corner", field("Tenant", name));
}
