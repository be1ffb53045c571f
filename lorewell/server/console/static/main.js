// Starting up, and showing the page that the address names.

import { addressOf, currentAddress } from "./address.js";
import { access, connect, dropKey, hasKey, may, own, useKey } from "./api.js";
import { closeDialogs, fill, h } from "./dom.js";
import { failure, forgetPages, kept, refresh } from "./live.js";
import { PAGES, detailsOf } from "./pages.js";
import { empty } from "./parts.js";
import { heading, shell } from "./shell.js";
import { signIn } from "./signin.js";
import { applyTheme } from "./theme.js";

/** The user last looked at, as { key, scope }. Their pages stay in the menu. */
let user = null;

/** A link that signs in holds a key, which must not stay in the address. */
function takeKey() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!/^[!-~]+$/.test(key ?? "")) return false;
  history.replaceState(null, "", location.pathname);
  useKey(key);
  return true;
}

async function start() {
  try {
    await connect();
    const { tenant, user_id } = access.rights;
    user = user_id && may("user") ? await own("user", { tenant, user_id }) : null;
    await show();
  } catch (error) {
    if (error.status !== 401) fill(document.body, h("main.gate", failure(error, start)));
  }
}

async function show() {
  if (!access.rights) return;
  const [address, hash, rights] = [currentAddress(), location.hash, access.rights];
  closeDialogs();
  document.querySelector("main")?.setAttribute("aria-busy", "true");
  const found = await userAt(address).catch((error) => error);
  // The reader may have navigated away meanwhile.
  if (hash !== location.hash || rights !== access.rights) return;
  if (found instanceof Error) return showProblem(found);
  user = found;
  const page = openPages().find(({ name }) => name === address.page) ?? openPages()[0];
  if (page) showPage(page, detailsOf(page, user, address.tenant));
  else draw(null, empty("This key can only publish", "To look at memories, use one that reads."));
}

async function userAt({ user: key, user_id, tenant }) {
  if (user_id) return own("user", { tenant, user_id });
  return key && key !== user?.key ? own("user_by_key", { key }) : user;
}

function showPage(page, details) {
  history.replaceState(null, "", addressOf(page.name, details));
  const subject = page.of === "user" ? user.scope : details.tenant;
  const { content, isNew } = kept(page.name, location.hash, () => page.draw(subject));
  draw(page, heading(page, user), content);
  if (!isNew) refresh();
}

function showProblem(error) {
  if (error.status !== 404) return draw(null, failure(error, show));
  draw(null, empty("Nothing is known of this user", "They have sent no events, or were erased."));
}

function openPages() {
  return PAGES.filter((page) => may(page.needs) && (user || page.of !== "user"));
}

function draw(page, ...content) {
  document.title = page ? `${page.title} · Lorewell` : "Lorewell";
  fill(document.body, shell(openPages(), page, user, content));
  // On a narrow screen the menu scrolls sideways.
  document.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  scrollTo(0, 0);
  document.querySelector("main").focus({ preventScroll: true });
}

function askForKey() {
  // A page makes several calls, and the first refusal has already shown the form.
  if (!hasKey() && document.querySelector(".gate form")) return;
  const wasRefused = hasKey();
  dropKey();
  forgetPages();
  access.rights = user = null;
  fill(document.body, signIn(wasRefused, start));
  document.querySelector("input").focus();
}

// A reload leaves nothing of what an earlier key was shown.
addEventListener("hashchange", () => (takeKey() ? location.reload() : show()));
addEventListener("keyrefused", askForKey);
applyTheme();
takeKey();
start();
