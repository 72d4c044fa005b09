// Answers and undos that the service has not confirmed. They outlast a reload and a closed browser.

import { call, Failure, visitor, warn } from "./service.js";

const NAME = `outbox ${visitor}`;
export const TIMEOUT_MS = 15_000;

export const unsent = () => JSON.parse(localStorage.getItem(NAME)) ?? [];
const store = (entries) => localStorage.setItem(NAME, JSON.stringify(entries));

// Without an answer, it is an undo.
export function post(id, answer) {
  store([...unsent(), { id, answer }]);
}

// In order, and one tab at a time. The service counts an entry once, however often it is sent.
export function flush() {
  return navigator.locks.request(NAME, async () => {
    while (unsent().length) {
      await send(unsent()[0]);
      store(unsent().slice(1));
    }
  });
}

// Throws unless the service gives a receipt for this very question: a proxy may reply anything.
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
    if (failure.receipt !== id) throw failure.passing ? failure : new Failure("The service is not available.");
    warn(failure, "That answer was not saved; please go on.");
  }
}
