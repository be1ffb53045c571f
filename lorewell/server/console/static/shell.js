// What surrounds every page: the menu, the key's rights, and the page's heading.

import { addressOf } from "./address.js";
import { access, dropKey, may } from "./api.js";
import { h } from "./dom.js";
import { detailsOf } from "./pages.js";
import { meta } from "./parts.js";
import { themeButton } from "./theme.js";

export function shell(pages, current, user, content) {
  const main = h("main", { tabindex: -1 }, content);
  const skip = h("button.skip", { onclick: () => main.focus() }, "Skip to the page");
  return [skip, h("header.side", brand(), menu(pages, current, user), footer()), main];
}

export const brand = () => h("p.brand", h("img", { src: "icon.svg", alt: "" }), "Lorewell");

export function heading(page, user) {
  const { tenant, user_id } = page.of === "user" ? user.scope : {};
  const whose = user_id && meta(h("strong", user_id), tenant !== "default" && `of ${tenant}`);
  return h("header.heading", whose, h("h1", page.title), h("p", page.about));
}

function menu(pages, current, user) {
  const link = (page) => {
    const href = addressOf(page.name, detailsOf(page, user));
    return h("a", { href, "aria-current": page === current && "page" }, page.title);
  };
  const group = (title, members) =>
    members.length > 0 && h("div.group", h("p", { title }, title), members.map(link));
  return h(
    "nav",
    { "aria-label": "Menu" },
    group("Store", pages.filter((page) => page.of !== "user")),
    group(user?.scope.user_id, pages.filter((page) => page.of === "user")),
  );
}

function footer() {
  const signOut = () => {
    dropKey();
    // Reload without the fragment, which names the user last looked at.
    location.replace(location.pathname);
  };
  return h(
    "footer",
    h("p", rights()),
    h("div", themeButton(), h("button", { onclick: signOut }, "Sign out")),
  );
}

/** Describes the key's rights, which explains any missing control. */
function rights() {
  const { roles, tenant, user_id } = access.rights;
  const reach = user_id ? "one user" : tenant ? ["the tenant ", h("bdi", tenant)] : "all tenants";
  const verbs = roles.includes("admin") ? "administer" : roles.toSorted().join(" and ");
  return [
    [`A key to ${verbs}, for `, reach, "."],
    !may("correct") && " Editing needs publish and read.",
    !may("erase") && " Export, erasure and review need admin.",
    !may("status") && " The pipeline needs a key for all tenants.",
  ];
}
