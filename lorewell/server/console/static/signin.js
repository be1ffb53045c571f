// The sign-in form, which asks for an API key.

import { useKey } from "./api.js";
import { h } from "./dom.js";
import { field } from "./parts.js";
import { brand } from "./shell.js";

export function signIn(wasRefused, proceed) {
  const key = h("input", { type: "password", required: true });
  // It becomes a header, which takes printable ASCII only.
  key.pattern = "\\s*[!-~]+\\s*";
  const onsubmit = (event) => {
    event.preventDefault();
    useKey(key.value.trim());
    proceed();
  };
  return h(
    "main.gate",
    h(
      "form.card.stack",
      { onsubmit },
      brand(),
      h("h1", "Sign in"),
      field("API key", key),
      wasRefused && h("p.problem", { role: "alert" }, "That key is unknown or revoked."),
      h("button.primary", "Open the console"),
      h("p.muted", "The key is kept in this tab alone. On the server, this prints a sign-in link:"),
      h("pre", "lorewell console"),
    ),
  );
}
