// The dialogs that correct a fact, by its wording or by its parts, and that retract one.

import { ask, edited } from "./actions.js";
import { v1 } from "./api.js";
import { h } from "./dom.js";
import { words } from "./format.js";
import { field, fold } from "./parts.js";

const DATES = { valid_from: "Holds from", valid_to: "Until", happens_on: "Happens on" };
const PARTS = { subject: "Subject", predicate: "Predicate", object: "Object", ...DATES };
const HIDES = "Its passages are hidden too. This can be undone.";

export function correct(user, fact) {
  const controls = { text: h("textarea", { required: true, rows: 3 }, fact.text) };
  const parts = Object.entries(PARTS).map(([name, label]) => {
    controls[name] = inputFor(fact, name);
    return field(label, controls[name]);
  });
  const [changed, never] = [true, false].map((checked) =>
    h("input", { type: "radio", name: "why", checked }),
  );
  const content = [
    field("What is true instead", controls.text),
    fold("Change its parts", h("div.parts", parts)),
    h(
      "div",
      option(changed, "It changed", "The old fact stays true of its time."),
      option(never, "It was never true", HIDES),
    ),
  ];
  const asked = () => ({ ...changesIn(controls, fact), never_true: never.checked });
  return ask("Correct this fact", content, {
    confirm: "Save",
    submit: () => edited(send(user, fact, asked()), "Corrected."),
  });
}

/** A keyed fact is not corrected. It gets a new value, as it would from the product. */
export function setValue(user, { predicate: key, object, category, project }) {
  const value = h("input", { value: object });
  const call = () => v1("set_fact", { ...user, key, category, project, value: value.value });
  return ask(`Set ${key}`, field("Its value from now on. Leave it empty to end it", value), {
    confirm: "Save",
    submit: () => edited(call(), "Set."),
  });
}

export function retract(user, fact) {
  return ask("Was this never true?", [h("blockquote", fact.text), h("p", HIDES)], {
    confirm: "Retract",
    submit: () => edited(send(user, fact, { never_true: true }), "Retracted."),
  });
}

function inputFor(fact, name) {
  const held = fact[name] ?? "";
  // Of the parts that a fact has, only its end can be taken away.
  const required = held !== "" && name !== "valid_to";
  if (name in DATES) return h("input", { type: "date", required, value: held.slice(0, 10) });
  return h("input", { required, value: name === "predicate" ? words(held) : held });
}

const option = (radio, title, remark) =>
  h("label.option", radio, h("span", title, h("small", remark)));

/** Only what was edited is sent, so that the server keeps the rest in step with it. */
function changesIn(controls, fact) {
  const changes = Object.entries(controls).filter(([, it]) => it.value !== it.defaultValue);
  // A day begins in the speaker's time zone, in which the console shows it.
  const [zone] = fact.valid_from.match(/Z$|[+-]\d\d:\d\d$/);
  const moment = (day) => (day ? `${day}T00:00:00${zone}` : "open");
  return Object.fromEntries(
    changes.map(([name, { value }]) => [name, name.startsWith("valid_") ? moment(value) : value]),
  );
}

/** The server's errors hold no user's text, so a newer fact that one names is fetched here. */
async function send(user, fact, changes) {
  try {
    await v1("correct", { ...user, memory_id: fact.id, ...changes });
  } catch (error) {
    const [, memory_id] = error.message.match(/replaced by (\w+)/) ?? [];
    if (!memory_id) throw error;
    const { text } = await v1("get", { ...user, memory_id });
    throw new Error(`This fact has been replaced by “${text}” Correct that one instead.`);
  }
}
