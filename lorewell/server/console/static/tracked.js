// The Lists and totals page: what has accumulated over a user's conversations.

import { own } from "./api.js";
import { h } from "./dom.js";
import { capital, count, day, month } from "./format.js";
import { paged, pagesOf } from "./live.js";
import { hideButton } from "./misread.js";
import { badge, card, fold, meta } from "./parts.js";

const LISTS = { todo: "to do", buy: "to buy", event: "event" };
const ROWS = 10;

export function trackedPage(user) {
  const load = shared(() => own("overview", user));
  const list = (pick, show, none, limit = ROWS) =>
    paged({
      limit,
      fetch: pagesOf(async () => pick(await load())),
      show,
      none: () => h("p.muted", none),
    });
  const rows = (row) => (things) => h("ul.list", things.map((thing) => row(user, thing)));
  const items = (isOpen) => (all) => all.items.filter((it) => (it.status === "open") === isOpen);
  return [
    card(
      "Lists",
      list(items(true), rows(itemRow), "No task, purchase or appointment is open."),
      fold("Closed items", list(items(false), rows(itemRow), "None.")),
    ),
    card("Amounts", list((all) => all.months, rows(monthRows()), "None was mentioned.", 6)),
    card("Goals", list((all) => all.goals, rows(goalRow), "No limit or target was set.")),
    card("Documents", list((all) => all.documents, rows(documentRow), "None was dictated.", 5)),
  ];
}

/** The page's lists load at the same moment, and share one call. */
function shared(load) {
  let answer = null;
  return () => {
    if (!answer) queueMicrotask(() => (answer = null));
    return (answer ??= load());
  };
}

function itemRow(user, item) {
  const isOpen = item.status === "open";
  const details = meta(
    item.list_name || LISTS[item.kind],
    item.speaker,
    item.project && `project ${item.project}`,
    `added ${day(item.added_on)}`,
    item.due_on && `${item.kind === "event" ? "on" : "due"} ${day(item.due_on)}`,
    !isOpen && badge(item.closed_on ? `${item.status} ${day(item.closed_on)}` : item.status),
    isOpen && !item.is_sure && badge("unsure"),
  );
  const doubt = isOpen && item.doubt && meta(badge("perhaps over", "warn"), item.doubt);
  return h("li.spread", h("div", h("p", item.text), details, doubt), hideButton(user, item));
}

/** Makes a function that draws a month. Each keeps its place in its amounts through an edit. */
function monthRows() {
  const drawn = new Map();
  return (user, { first_day, amounts, totals }) => {
    const kept = drawn.get(first_day) ?? {};
    drawn.set(first_day, Object.assign(kept, { amounts }));
    kept.list?.reload();
    kept.list ??= paged({
      fetch: pagesOf(() => kept.amounts),
      show: (some) => h("ul.list", some.map((amount) => amountRow(user, amount))),
    });
    return h(
      "li",
      h("h3", month(first_day)),
      meta(totals.map(total), count(amounts.length, "amount")),
      fold(`Amounts of ${month(first_day)}`, kept.list),
    );
  };
}

function total({ kind, written, speaker }) {
  return h("strong", `${capital(kind)} ${written}`, speaker && [" (", h("bdi", speaker), ")"]);
}

function amountRow(user, amount) {
  const details = meta(
    day(amount.day),
    amount.kind !== "did" && amount.kind,
    amount.category,
    amount.speaker,
    amount.repeats && `mentioned ${amount.repeats + 1} times, counted once`,
  );
  const what = h("p", h("strong", amount.written), " ", h("bdi", amount.topic));
  return h("li.spread", h("div", what, details), hideButton(user, amount));
}

function goalRow(user, goal) {
  const aim = ["At ", goal.bound, " ", goal.written, goal.per && ` a ${goal.per}`];
  const details = meta(goal.topic, goal.speaker, `set ${day(goal.day)}`);
  return h("li.spread", h("div", h("p", aim), details), hideButton(user, goal));
}

function documentRow(_, { kind, title, lines, started_on, revised_on }) {
  return h(
    "li.stack.tight",
    h(
      "div",
      h("h3", title || capital(kind)),
      meta(title && kind, `begun ${day(started_on)}`, `last revised ${day(revised_on)}`),
    ),
    h("blockquote", { tabindex: 0 }, lines.map((line) => h("p", line))),
  );
}
