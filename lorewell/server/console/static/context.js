// The Context page: a conversation under a token budget, with the dropped words struck out.

import { own } from "./api.js";
import { fill, h } from "./dom.js";
import { eraseButton } from "./erasure.js";
import { capital, count, moment, number, percent } from "./format.js";
import { live, paged } from "./live.js";
import { card, debounced, empty, field, fold, meta, notice } from "./parts.js";

export function contextPage(user) {
  let session = null;
  let budget = null;
  const again = debounced(() => conversation.reload());
  const query = h("input", { type: "search", placeholder: "What bears on it stays" });
  query.oninput = again;
  const slider = h("input", { type: "range", "aria-label": "Budget in tokens" });
  const reading = h("output");
  const showBudget = () => fill(reading, count(slider.valueAsNumber, "token"));
  slider.oninput = () => {
    budget = slider.valueAsNumber;
    showBudget();
    again();
  };

  const conversation = live(async () => {
    const [chosen, asked] = [session, budget];
    const request = { ...user, session, budget, query: query.value || null };
    const masked = await own("conversation", request);
    // The slider may have moved on meanwhile.
    if (session === chosen && budget === asked) {
      const { least_tokens: min, whole_tokens: max, budget: value } = masked;
      Object.assign(slider, { min, max, value, disabled: min >= max });
      showBudget();
    }
    return view(user, chosen, masked);
  });
  const sessions = sessionList(user, () => session, (chosen) => {
    [session, budget] = [chosen, null];
    conversation.reload();
  });

  const budgeting = h("div.field", h("span", "Budget ", reading), slider);
  const controls = h("div.card.options", budgeting, field("The next question", query));
  return h("div.beside", h("div.stack", controls, conversation), card("Sessions", sessions));
}

function sessionList(user, current, choose) {
  const option = (session, title, remark) => {
    const checked = JSON.stringify(session) === JSON.stringify(current());
    const radio = h("input", { type: "radio", name: "session", checked });
    radio.onchange = () => choose(session);
    return h("label.option", radio, h("span", title, h("small", remark)));
  };
  const ofSession = (it) =>
    option(it, moment(it.began), [count(it.turns, "turn"), it.session_id && ` · ${it.session_id}`]);
  return paged({
    limit: 8,
    fetch: (listing) => own("sessions", { ...user, listing }),
    show: (sessions) =>
      h("div", option(null, "The latest turns", "across sessions"), sessions.map(ofSession)),
    none: () => h("p.muted", "None yet."),
  });
}

function view(user, session, masked) {
  const { turns, result, tokens, whole_tokens } = masked;
  if (!turns.length) return empty("No conversation", "There are no messages here.");
  const kept = `${number(tokens)} of ${count(whole_tokens, "token")} kept`;
  const { session_id } = session ?? {};
  return [
    h(
      "div.spread",
      meta(`${kept} (${percent(tokens / whole_tokens)})`, count(turns.length, "turn")),
      session_id && eraseButton("session", { ...user, session_id }),
    ),
    leftOut(masked),
    fold("What the model would be sent", h("pre", result.join("\n"))),
    h("ol.card.talk", turns.map(turn)),
  ];
}

function leftOut({ earlier_turns, is_first_cut }) {
  const parts = [
    earlier_turns > 0 && count(earlier_turns, "earlier turn"),
    is_first_cut && "the end of the first turn below",
  ].filter(Boolean);
  return parts.length > 0 && notice("plain", `This page leaves out ${parts.join(", and ")}.`);
}

function turn({ role, speaker, stretches }) {
  const stretch = ({ text, masked }) => h(masked ? "del" : "mark", text);
  return h("li", h("strong", speaker ?? capital(role)), h("p", stretches.map(stretch)));
}
