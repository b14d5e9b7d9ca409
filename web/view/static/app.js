// Every page works without this. It adds the theme switch, countdowns, copy buttons, keys and
// live updates.
"use strict";

const root = document.documentElement;
const all = (selector) => [...document.querySelectorAll(selector)];
root.classList.add("js");

// Theme. It is set before the first paint, which is why this script is not deferred.
if (localStorage.theme) root.dataset.theme = localStorage.theme;
function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "night" : "day";
  localStorage.theme = root.dataset.theme = (root.dataset.theme ?? system) === "night" ? "day" : "night";
}

// Clocks run on the server's time. A page from the history carries an old one, so the offset
// that was measured last is kept.
if (performance.getEntriesByType("navigation")[0]?.type !== "back_forward") {
  sessionStorage.skew = root.dataset.now - Date.now();
}
const units = [[86400, "d"], [3600, "h"], [60, "m"], [1, "s"]];
function duration(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const i = units.findIndex(([size]) => seconds >= size);
  if (i < 0) return "0s";
  const [[size, name], smaller] = units.slice(i);
  const rest = smaller && Math.floor((seconds % size) / smaller[0]);
  return Math.floor(seconds / size) + name + (rest ? ` ${rest}${smaller[1]}` : "");
}
function tick() {
  const now = Date.now() + Number(sessionStorage.skew ?? 0);
  for (const t of all("time[data-until]")) t.textContent = duration(Date.parse(t.dateTime) - now);
  for (const t of all("time[data-since]")) t.textContent = `${duration(now - Date.parse(t.dateTime))} ago`;
}
setInterval(tick, 1000);

// Live parts are fetched again, and swapped only if they changed and the person is not using them.
const withoutClocks = (part) => part.innerHTML.replace(/(<time [^>]*>)[^<]*|(name="seen_at") value="[^"]*"/g, "$1$2");
const inUse = (part) =>
  part.querySelector("details[open], :active") || (!getSelection().isCollapsed && part.contains(getSelection().anchorNode));
// The focus moves to the control that does the same: never to another card's revoke.
const identity = (control) =>
  [control.tagName, control.href ?? control.ariaLabel ?? (control.form ?? control.nextElementSibling)?.action].join();
function swap(part, fresh) {
  const controls = (within, like) => [...within.querySelectorAll("a, button, summary, pre")].filter((c) => identity(c) === identity(like));
  const focused = document.activeElement;
  const index = controls(part, focused).indexOf(focused);
  part.replaceWith(fresh);
  controls(fresh, focused)[index]?.focus({ preventScroll: true });
}
// refresh reports whether the page is up to date.
async function refresh() {
  if (!all("[data-live]").length || document.hidden) return true;
  const address = all("main")[0].dataset.page; // after a refused form, the location is where that was posted
  const reply = await fetch(address, { headers: { "Switchboard-Refresh": "1" }, redirect: "manual" });
  if (reply.status === 404) location.replace(address);
  if (!reply.ok) return false;
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  for (const part of all("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (fresh && !inUse(part) && withoutClocks(fresh) !== withoutClocks(part)) swap(part, fresh);
  }
  return true;
}
(function poll() {
  setTimeout(async () => {
    const current = await refresh().catch(() => false); // a server that is down comes back
    for (const note of all("[data-stale]")) note.hidden = current;
    poll();
  }, 1000);
})();

addEventListener("click", async ({ target }) => {
  for (const open of all("details.confirm[open]")) if (!open.contains(target)) open.open = false;
  if (target.closest("[data-theme-toggle]")) toggleTheme();
  if (target.matches("[data-copy]")) {
    const text = target.previousElementSibling;
    try {
      await navigator.clipboard.writeText(text.textContent);
      target.textContent = "✓";
      setTimeout(() => (target.textContent = "copy"), 1200);
    } catch {
      getSelection().selectAllChildren(text);
    }
  }
});

// Typing a custom lifetime chooses it.
addEventListener("input", ({ target }) => {
  if (target.dataset.selects) target.form.elements.ttl.value = target.dataset.selects;
});

// A double click must not make two of something.
addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches("[data-once], .confirm form")) return;
  if (event.timeStamp - form.sentAt < 3000) event.preventDefault();
  else form.sentAt = event.timeStamp;
});

let prefix = "";
addEventListener("keydown", (event) => {
  if (event.key === "Escape") for (const open of all("details.confirm[open]")) open.open = false;
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea")) return;
  const keys = prefix + event.key;
  prefix = keys === "g" ? "g " : "";
  const target = all("[data-key]").find((element) => element.dataset.key === keys);
  if (!target) return;
  event.preventDefault();
  if (target.matches("a, button")) target.click();
  else (document.getElementById(target.dataset.focus) ?? target).focus();
});

addEventListener("DOMContentLoaded", () => {
  for (const hint of all("[data-hint]")) hint.hidden = !all("[data-key]").some((e) => e.dataset.key === hint.dataset.hint);
});
