// Hides a page, and stops it taking answers, as soon as its user is no longer the one who is signed in.

import { call, clearWarning, Failure, visitor, warn } from "./service.js";

const CHECK_MS = 3000;
const CURRENT = "visitor"; // who is signed in, as this browser's tabs tell each other

let ended = false;

// Reads the other tabs' word afresh, so that not even one key press slips through.
export const isSignedIn = () => !ended && localStorage.getItem(CURRENT) === visitor;

export const announceSignOut = () => localStorage.removeItem(CURRENT);

function end() {
  ended = true;
  document.body.classList.add("signed-out");
  warn(new Failure("You are signed out.", 401));
}

function begin() {
  localStorage.setItem(CURRENT, visitor);
  if (!ended) return;
  ended = false;
  document.body.classList.remove("signed-out");
  clearWarning();
  dispatchEvent(new Event("signed-in"));
}

// Asks the service whether the session stands, and takes it up again if it had ended.
async function check() {
  const hadEnded = ended;
  try {
    await call("/api/session");
  } catch {
    return; // a refusal ends the session through its event, and being offline does not
  }
  if (hadEnded) begin();
}

if (visitor) {
  begin();
  addEventListener("refused", end);
  addEventListener("storage", ({ key, newValue }) => {
    if (key === CURRENT && newValue !== visitor) end();
    if (key === CURRENT && newValue === visitor) check();
  });
  addEventListener("focus", check);
  setInterval(() => {
    if (!ended && !document.hidden) check();
  }, CHECK_MS);
}
