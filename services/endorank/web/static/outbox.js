// Answers and undos that the service has not confirmed. They outlast a reload and a closed browser.

import { call, Failure, visitor, warn } from "./service.js";

const NAME = `outbox ${visitor}`;
export const TIMEOUT_MS = 15_000;

export const unsent = () => JSON.parse(localStorage.getItem(NAME)) ?? [];
const store = (entries) => localStorage.setItem(NAME, JSON.stringify(entries));

// An entry is a question's id and its answer. One without an answer is an undo.
export const queueAnswer = (id, answer) => store([...unsent(), { id, answer }]);
export const queueUndo = (id) => store([...unsent(), { id }]);

// Sends every entry, in order and from one tab at a time.
// The service counts each once, however often it is sent.
export function flush() {
  return navigator.locks.request(NAME, async () => {
    while (unsent().length) {
      await send(unsent()[0]);
      store(unsent().slice(1));
    }
  });
}

// Sends one entry. Throws unless the service gives a receipt for this very question,
// since a proxy may reply anything.
async function send({ id, answer }) {
  try {
    const reply = await call(`/api/questions/${id}/${answer ? "answer" : "undo"}`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(answer),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (reply?.receipt !== id) throw new Failure("The service is not available.");
  } catch (failure) {
    const isRefusedForGood = failure.receipt === id;
    if (isRefusedForGood) warn(failure, "That answer was not saved; please go on.");
    else if (failure.passing) throw failure;
    else throw new Failure("The service is not available.");
  }
}
