// The page of one study, which it follows until the study is complete, and the page of two.

import { scoreRange } from "./chart.js";
import { Panel } from "./panel.js";
import { call, pause, recovered, warn } from "./service.js";

const POLL_MS = 700;
const MAX_POLL_MS = 30 * POLL_MS;

const panels = [...document.querySelectorAll(".panel")].map((root) => new Panel(root));

function show(plots) {
  const range = scoreRange(plots);
  plots.forEach((plot, at) => panels[at].show(plot, range));
}

async function follow({ study, number }) {
  const query = new URLSearchParams({ study, number });
  while (true) {
    const began = performance.now();
    try {
      const plot = await call(`/api/studies/curve?${query}`);
      recovered();
      // There is no plot if the study has not grown.
      if (plot) {
        show([plot]);
        if (plot.complete) return;
        query.set("known_frames", plot.x.length);
      }
    } catch (failure) {
      warn(failure, failure.passing ? "The curve goes on as soon as possible." : "Go back to the list of studies.");
      if (!failure.passing) return;
    }
    // A long study is costly to fetch, and so is fetched less often.
    const tookMs = performance.now() - began;
    await pause(Math.max(POLL_MS, Math.min(4 * tookMs, MAX_POLL_MS)));
  }
}

async function showChange(summary) {
  try {
    const change = await call(`/api/change${location.search}`);
    summary.innerHTML = change.html;
    show(change.plots);
  } catch (failure) {
    warn(failure, failure.passing ? "Reload to try again." : "Go back and choose two others.");
    for (const part of [summary, ...document.querySelectorAll(".panel")]) part.remove();
  }
}

document.querySelector("#print").onclick = () => print();
addEventListener("keydown", (event) => {
  if (event.target === document.body && event.key.startsWith("Arrow")) panels[0].step(event);
});
const heading = document.querySelector("[data-study]");
if (heading) follow(heading.dataset);
else showChange(document.querySelector("#change"));
