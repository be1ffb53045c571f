// Parts of a page that load what they show, and load it again after an edit.

import { fill, h, refocus } from "./dom.js";
import { number } from "./format.js";

const PAGE_SIZE = 25;
const keptPages = new Map();

/** Shows what `load` resolves to, or why it failed. A slow answer never replaces a later one. */
export function live(load) {
  const region = h("div.live", { tabindex: -1 }, h("p.loading", "Loading…"));
  let latest = 0;
  region.reload = async () => {
    const mine = ++latest;
    region.ariaBusy = "true";
    const content = await load().catch((error) => failure(error, refresh));
    if (mine !== latest) return;
    const focused = region.contains(document.activeElement) && document.activeElement;
    const opened = foldsIn(region).filter((fold) => fold.open).map(titleOf);
    fill(region, content).ariaBusy = null;
    for (const fold of foldsIn(region)) fold.open = opened.includes(titleOf(fold));
    if (focused) refocus(region, focused.dataset.key);
  };
  region.reload();
  return region;
}

const foldsIn = (region) => [...region.querySelectorAll("details:has(> summary[data-key])")];
const titleOf = (fold) => fold.firstChild.dataset.key;

export function refresh() {
  const outermost = document.querySelectorAll(".live:not(.live .live)");
  return Promise.all([...outermost].map((region) => region.reload()));
}

/** Reuses a page last drawn at this address, to keep its search and its place in each list. */
export function kept(name, address, draw) {
  const isNew = keptPages.get(name)?.address !== address;
  if (isNew) keptPages.set(name, { address, content: draw() });
  return { content: keptPages.get(name).content, isNew };
}

export const forgetPages = () => keptPages.clear();

/**
 * A list that `fetch` loads one page at a time. `show` gets the items, and then the whole answer.
 * `restart` goes back to the first page.
 */
export function paged({ fetch, show, none, limit = PAGE_SIZE }) {
  let wanted = 0;
  const region = live(() => load(wanted));
  region.restart = () => turnTo(0);
  return region;

  async function load(offset) {
    const answer = await fetch({ offset, limit });
    const { items, total } = answer;
    if (!total) return none();
    const turning = total > limit && pager(offset, items.length, total);
    if (items.length) return [show(items, answer), turning];
    // An edit has emptied the last page.
    return load(limit * Math.floor((total - 1) / limit));
  }

  async function turnTo(offset) {
    wanted = offset;
    await region.reload();
    if (region.getBoundingClientRect().top < 0) region.scrollIntoView();
  }

  function pager(offset, shown, total) {
    const turn = (label, place, disabled) =>
      h("button", { disabled, "data-key": label, onclick: () => turnTo(place) }, label);
    return h(
      "nav.pager",
      { "aria-label": "Pages" },
      h("span.muted", `${number(offset + 1)}–${number(offset + shown)} of ${number(total)}`),
      h(
        "div.buttons",
        turn("Previous", offset - limit, !offset),
        turn("Next", offset + limit, offset + limit >= total),
      ),
    );
  }
}

/** Makes a `fetch` for `paged` from a `load` that returns the whole list. */
export function pagesOf(load) {
  return async ({ offset, limit }) => {
    const everything = await load();
    return { items: everything.slice(offset, offset + limit), total: everything.length };
  };
}

export function failure(error, retry) {
  return h(
    "div.notice.bad",
    { role: "alert" },
    h("p", error.message),
    h("button", { onclick: () => retry() }, "Try again"),
  );
}
