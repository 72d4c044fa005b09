// Sends forms in the background, so that a refusal is shown beside what was typed.

import { flush, unsent } from "./outbox.js";
import { call, clearWarning, Failure, warn } from "./service.js";
import { announceSignOut } from "./session.js";

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const button = form.querySelector("button");
  const label = button.textContent;
  form.ariaBusy = "true";
  button.textContent = form.dataset.busy ?? label;
  clearWarning();
  try {
    const answer = await (form.id === "sign-out" ? signOut(form) : send(form, new FormData(form)));
    if (answer?.location) location.assign(answer.location);
  } catch (failure) {
    warn(failure, failure.status ? "" : "Check the network, then try again.");
  }
  form.ariaBusy = null;
  button.textContent = label;
  document.dispatchEvent(new Event("sent"));
});

async function signOut(form) {
  await flush().catch(() => {});
  const count = unsent().length;
  const warning =
    `${count} of your answers ${count === 1 ? "is" : "are"} not saved yet. They stay in this browser, and are sent ` +
    "when you next open Compare or Grade in it. Sign out anyway?";
  if (count && !confirm(warning)) return;
  const answer = await send(form, new FormData(form));
  announceSignOut();
  return answer;
}

async function send(form, body) {
  const bytes = [...body.values()].reduce((sum, value) => sum + (value.size ?? 0), 0);
  if (bytes > Number(form.dataset.maxBytes)) {
    throw new Failure("These images are too large for one upload; send them with endorank score.", 413);
  }
  try {
    return await call(form.action, { method: "POST", body });
  } catch (failure) {
    if (!failure.objection) throw failure;
    if (!confirm(`${failure.objection} Go on anyway?`)) return;
    body.set("force", "true");
    return send(form, body);
  }
}
