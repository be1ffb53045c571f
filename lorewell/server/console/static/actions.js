// Buttons that call the server, confirmation dialogs, and toasts that report the outcome.

import { may, otherServers } from "./api.js";
import { fill, h, refocus } from "./dom.js";
import { refresh } from "./live.js";

/** A button, or null if the key may not call `operation`. `work` resolves to a toast's content. */
export function action(label, operation, work, { look, key = label } = {}) {
  if (!may(operation)) return null;
  const button = h("button", { type: "button", class: look, "data-key": key }, label);
  button.onclick = () =>
    whileBusy(button, async () => {
      try {
        const done = await work(button);
        if (done) toast(done, "good");
      } catch (error) {
        toast(error.message, "bad");
      }
    });
  return button;
}

/** As `action`, for a call to every server. Null if there are several: a page reaches only one. */
export const actionOfAll = (...details) => (otherServers().length ? null : action(...details));

/** Awaits an edit, reloads the page's data, and resolves to `done`. */
export async function edited(call, done) {
  await call;
  await refresh();
  return done;
}

/** A dialog that is open until `submit` succeeds. Resolves to its result, or null if cancelled. */
export function ask(title, content, { confirm, look = "primary", submit }) {
  const problem = h("p.problem", { role: "alert" });
  const button = h(`button.${look}`, confirm);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const form = h("form.stack", h("h2", title), content, problem, h("div.buttons", cancel, button));
  const dialog = modal("dialog.prompt", title, form);
  let [result, underWay] = [null, null];
  form.onsubmit = (event) => {
    event.preventDefault();
    whileBusy(button, async () => {
      try {
        underWay = submit();
        result = await underWay;
        dialog.close();
      } catch (error) {
        fill(problem, error.message);
      }
      underWay = null;
    });
  };
  // Closing the dialog does not cancel a request, so its outcome is still reported.
  return closing(dialog).then(() => underWay ?? result);
}

export function tell(title, content) {
  const close = h("button.primary", { onclick: () => dialog.close() }, "Close");
  const body = h("div.stack", h("h2", title), content, h("div.buttons", close));
  const dialog = modal("dialog.prompt", title, body);
  return closing(dialog);
}

const closing = (dialog) => new Promise((resolve) => dialog.addEventListener("close", resolve));

export function modal(selector, label, content) {
  const opener = document.activeElement;
  const home = opener.closest("dialog, main");
  const dialog = h(selector, { "aria-label": label }, content);
  dialog.onclose = () => {
    dialog.remove();
    if (home && !opener.isConnected) refocus(home, opener.dataset.key);
  };
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

function toast(content, tone) {
  dropToast();
  const message = h("p", { role: tone === "bad" ? "alert" : "status" }, content);
  const dismiss = h("button", { type: "button", "aria-label": "Dismiss", onclick: dropToast }, "×");
  const element = h(`div.toast.${tone}`, message, dismiss);
  // Whatever lies outside an open dialog is dimmed, and hidden from screen readers.
  ([...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body).append(element);
}

function dropToast() {
  const element = document.querySelector(".toast");
  if (element?.contains(document.activeElement)) {
    refocus(element.closest("dialog") ?? document.querySelector("main"), null);
  }
  element?.remove();
}

addEventListener("keydown", ({ key }) => key === "Escape" && dropToast());

/** Ignores clicks until `work` ends. Disabling the button would lose the keyboard's focus. */
async function whileBusy(button, work) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  dropToast();
  await work();
  button.ariaDisabled = null;
}
