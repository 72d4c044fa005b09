// Keeps the campaign's page current, replacing only the parts that changed.

import { call, pause, recovered, warn } from "./service.js";

const REFRESH_MS = 2000;

async function refresh() {
  try {
    const fresh = new DOMParser().parseFromString(await call("/campaign"), "text/html");
    const focused = document.activeElement.id;
    for (const part of document.querySelectorAll("[data-live]")) {
      const twin = fresh.getElementById(part.id);
      if (!part.isEqualNode(twin) && !part.querySelector("[aria-busy]")) part.replaceWith(twin);
    }
    document.getElementById(focused)?.focus({ preventScroll: true });
    recovered();
  } catch (failure) {
    warn(failure, "These figures may be out of date.");
  }
}

document.addEventListener("sent", refresh);
while (true) {
  await pause(REFRESH_MS);
  if (!document.hidden) await refresh();
}
