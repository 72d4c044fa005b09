// Answers and undos that the service has not confirmed. They outlast a reload and a closed browser.

import { call, visitor, warn } from "./service.js";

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
    for (let entry; (entry = unsent()[0]); store(unsent().slice(1))) {
      try {
        await call(`/api/questions/${entry.id}/${entry.answer ? "answer" : "undo"}`, {
          method: "POST",
          headers: { "content-type": "application/json" },
          body: JSON.stringify(entry.answer),
          signal: AbortSignal.timeout(TIMEOUT_MS),
        });
      } catch (failure) {
        if (failure.passing) throw failure;
        warn(failure, "That answer was not saved; please go on.");
      }
    }
  });
}
