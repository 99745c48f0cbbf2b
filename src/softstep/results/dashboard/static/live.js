// Keeps the parts marked data-live current. All markup comes from the server's escaping templates.
"use strict";

const PAUSE_MS = 1000;

async function refresh() {
  const answer = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
  if (!answer.ok) throw new Error(answer.statusText);
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (!next || next.isEqualNode(part) || isHeld(part)) continue;
    const focused = controls(part).indexOf(document.activeElement);
    const was = document.activeElement;
    part.replaceWith(next);
    // Only the same control regains the focus: Enter must never rule on another trap.
    if (focused >= 0) controls(next).find((each) => each.isEqualNode(was))?.focus({ preventScroll: true });
  }
}

const controls = (part) => [...part.querySelectorAll("a, button")];

// Nothing moves under a selection, a click in progress, or a pointer that is about to rule on a trap.
function isHeld(part) {
  const selection = getSelection();
  return (!selection.isCollapsed && part.contains(selection.anchorNode)) || part.querySelector(":active, button:hover");
}

async function watch() {
  while (document.querySelector("main [data-live]")) {
    await new Promise((resume) => setTimeout(resume, pause));
    if (document.hidden) continue;
    const began = performance.now();
    const ok = await refresh().then(() => true, () => false);
    document.getElementById("lost").hidden = ok;
    pause = ok ? Math.max(PAUSE_MS, 10 * (performance.now() - began)) : 3 * PAUSE_MS;
  }
}

let pause = PAUSE_MS;
watch();
