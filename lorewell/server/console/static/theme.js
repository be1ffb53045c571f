// The light or dark theme. It follows the system until the reader chooses one.

import { h } from "./dom.js";

const CHOICE = "lorewell.theme";

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(CHOICE) ?? "";
}

export function themeButton() {
  return h("button", { onclick: switchTheme }, "Light or dark");
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (localStorage.getItem(CHOICE) ?? system) === "dark" ? "light" : "dark";
  if (other === system) localStorage.removeItem(CHOICE);
  else localStorage.setItem(CHOICE, other);
  applyTheme();
}
