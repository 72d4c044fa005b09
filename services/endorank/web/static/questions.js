// Compare and Grade. The rater works on a few loaded questions, while `sync` catches up behind.

import { flush, post, TIMEOUT_MS, unsent } from "./outbox.js";
import { call, clearWarning, Failure, recovered, visitor, warn } from "./service.js";
import { isSignedIn } from "./session.js";
import { Zoom } from "./zoom.js";

const RETRY_MS = 1500;
const IDLE_MS = 4000;
const BREAK_SECONDS = 300; // a longer wait is a break, and does not count as looking
const UNDO_DEPTH = 20;
const PANS = { ArrowLeft: [0.1, 0], ArrowRight: [-0.1, 0], ArrowUp: [0, 0.1], ArrowDown: [0, -0.1] };

const $ = (selector) => document.querySelector(selector);
const stage = $("#stage");
const frames = [...$("#frames").children];
const zoom = new Zoom($("#frames"));
const kind = stage.dataset.kind;
const HISTORY = `answered ${kind} ${visitor}`;

let deck = []; // the first is on the stage
let staged;
let paintedAt = Infinity;
let counts;
let history = (JSON.parse(sessionStorage.getItem(HISTORY)) ?? []).map((id) => ({ id }));

function load(question) {
  question.images ??= frames.map((frame, side) => {
    const src = `/api/questions/${question.id}/frames/${side}`;
    return Object.assign(new Image(), { src, alt: frame.dataset.name, draggable: false });
  });
  Promise.all(question.images.map((image) => image.decode())).then(
    () => {
      question.loaded = true;
      render();
    },
    () => {
      deck = deck.filter((other) => other !== question); // the next lease offers it again
      if (!deck.length) warn(new Failure("A frame could not be loaded."), "Trying again…");
      syncAfter(RETRY_MS);
      render();
    },
  );
  return question;
}

function render() {
  const waiting = unsent().length;
  $("#saving").textContent = waiting ? `${waiting} to save` : counts?.answered ? "All saved" : "";
  $("#undo").disabled = !history.length;
  if (counts) {
    $("#count").textContent = `${counts.answered} answered, ${counts.remaining} to go`;
    $("#progress").value = counts.answered / (counts.answered + counts.remaining || 1);
  }
  const question = deck[0]?.loaded ? deck[0] : undefined;
  if (!question) stage.dataset.state = !deck.length && counts?.remaining === 0 ? "empty" : "loading";
  if (question === staged) return;
  staged = question;
  paintedAt = Infinity;
  frames.forEach((frame, side) => frame.replaceChildren(question?.images[side] ?? ""));
  if (!question) return;
  stage.dataset.state = "painting";
  zoom.reset();
  // The first callback runs before the paint, and the second after it.
  requestAnimationFrame(() =>
    requestAnimationFrame(() => {
      if (staged !== question) return;
      paintedAt = performance.now();
      stage.dataset.state = "ready";
    }),
  );
}

function answer(given, at) {
  if (at < paintedAt || !isSignedIn()) return;
  const seconds = (at - paintedAt) / 1000;
  post(staged.id, { ...given, seconds: seconds < BREAK_SECONDS ? seconds : null });
  moved([...history, deck.shift()], 1);
}

function undo() {
  if (!isSignedIn()) return;
  const question = history.at(-1);
  post(question.id);
  deck = [load(question), ...deck.filter(({ id }) => id !== question.id)];
  moved(history.slice(0, -1), -1);
}

function moved(answered, step) {
  history = answered.slice(-UNDO_DEPTH);
  sessionStorage.setItem(HISTORY, JSON.stringify(history.map(({ id }) => id)));
  counts &&= { answered: counts.answered + step, remaining: Math.max(counts.remaining - step, 0) };
  if (!offline) clearWarning();
  render();
  sync();
}

let syncing = false;
let offline = false;
let timer;

function syncAfter(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(sync, milliseconds);
}

async function sync() {
  if (syncing || !isSignedIn()) return;
  syncing = true;
  try {
    do {
      await flush();
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      deal(await call(`/api/questions/lease?kind=${kind}`, { method: "POST", signal }));
    } while (unsent().length);
    offline = false;
    recovered();
    // Only an empty page asks again, so that the questions of one left open go to other raters.
    if (!deck.length) syncAfter(IDLE_MS);
  } catch (failure) {
    offline = true;
    warn(failure, unsent().length ? "Your answers are kept in this browser, and will be sent as soon as possible." : "");
    syncAfter(RETRY_MS);
  }
  syncing = false;
  render();
}

// The lease knows nothing of what the rater did while it was under way.
function deal(lease) {
  const pending = new Map(unsent().map(({ id, answer }) => [id, answer]));
  const offered = lease.questions.map(({ id }) => id).filter((id) => !pending.get(id));
  // Even the question on the stage goes if it is no longer offered: its frame may have been withdrawn.
  deck = deck.filter(({ id }) => offered.includes(id) || pending.has(id));
  deck.push(...offered.filter((id) => !deck.some((held) => held.id === id)).map((id) => load({ id })));
  if (!pending.size || !counts) counts = lease;
  render();
}

const actions = new Map([
  [$("#undo"), undo],
  [$("#zoom-in"), () => zoom.by(1.5)],
  [$("#zoom-out"), () => zoom.by(1 / 1.5)],
]);
for (const button of document.querySelectorAll("[data-verdict]")) {
  // The second click of a double click would answer a question that nobody has looked at.
  actions.set(button, (event) => event.detail > 1 || answer(button.dataset, event.timeStamp));
}
for (const [button, action] of actions) button.onclick = action;

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.shiftKey && PANS[event.key]) return zoom.move(...PANS[event.key]);
  const key = event.key.toLowerCase();
  const button = [...actions.keys()].find((one) => one.ariaKeyShortcuts.toLowerCase().split(" ").includes(key));
  if (button || (event.repeat && key === "enter")) event.preventDefault();
  if (button && !button.disabled && !event.repeat) actions.get(button)(event);
});
addEventListener("online", sync);
addEventListener("signed-in", sync);
addEventListener("beforeunload", (event) => offline && unsent().length && event.preventDefault());
render();
sync();
