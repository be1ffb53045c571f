// Building elements. Strings only ever become text nodes or attribute values, never markup.

// With autocomplete, a browser would save what is typed, where no erasure can remove it.
const TYPED_INTO = { autocomplete: "off", dir: "auto" };

/** As in h("button.primary", { onclick }, "Save"). Children may be nested lists, null or false. */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  if (tag === "input" || tag === "textarea") assign(element, TYPED_INTO);
  if (parts[0]?.constructor === Object) assign(element, parts.shift());
  return fill(element, parts);
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  assign(element, attributes);
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isGiven));
  return element;
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/** After a redraw, focuses the new element whose `data-key` is `key`. */
export function refocus(within, key) {
  const successor = [...within.querySelectorAll("[data-key]")].find((it) => it.dataset.key === key);
  (successor && !successor.disabled ? successor : within).focus({ preventScroll: true });
}

function assign(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The Content-Security-Policy refuses a style attribute, but not its properties.
    else if (name === "style") Object.assign(element.style, value);
    else if (isGiven(value)) element.setAttribute(name, value === true ? "" : value);
  }
}

function isGiven(value) {
  return value !== null && value !== undefined && value !== false;
}
