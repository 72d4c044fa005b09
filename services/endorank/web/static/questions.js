// Compare and Grade. The rater works on a few loaded questions, while `sync` catches up behind.
//
// A click or a key press calls `answer`, which puts the answer in the outbox and shows the next question
// at once. `sync` then sends the outbox, and leases more questions for the deck.

import { flush, queueAnswer, queueUndo, TIMEOUT_MS, unsent } from "./outbox.js";
import { call, clearWarning, Failure, recovered, visitor, warn } from "./service.js";
import { isSignedIn } from "./session.js";
import { Zoom } from "./zoom.js";

const RETRY_MS = 1500;
const IDLE_MS = 4000;
const BREAK_SECONDS = 300; // a longer wait is a break, and does not count as looking
const UNDO_DEPTH = 20;
const ZOOM_STEP = 1.5;
const PANS = { ArrowLeft: [0.1, 0], ArrowRight: [-0.1, 0], ArrowUp: [0, 0.1], ArrowDown: [0, -0.1] };

const $ = (selector) => document.querySelector(selector);
const stage = $("#stage");
const frames = [...$("#frames").children];
const zoom = new Zoom($("#frames"));
const kind = stage.dataset.kind;
const HISTORY = `answered ${kind} ${visitor}`;

// A question is { id, images, loaded }.
let deck = []; // the questions that this rater holds, in the order in which they are shown
let staged; // the question on the screen: the deck's first, once its frames have loaded
let paintedAt = null; // when its frames appeared; until then it takes no answer
let counts; // { answered, remaining }, once the first lease has come
// The answered questions that can be undone, oldest first.
let history = (JSON.parse(sessionStorage.getItem(HISTORY)) ?? []).map((id) => ({ id }));

// Showing

// Starts to load a question's frames, and returns the question.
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
  renderProgress();
  renderStage();
}

function savingText() {
  const waiting = unsent().length;
  if (waiting) return `${waiting} to save`;
  return counts?.answered ? "All saved" : "";
}

function renderProgress() {
  $("#saving").textContent = savingText();
  $("#undo").disabled = !history.length;
  if (counts) {
    $("#count").textContent = `${counts.answered} answered, ${counts.remaining} to go`;
    $("#progress").value = counts.answered / (counts.answered + counts.remaining || 1);
  }
}

function renderStage() {
  const question = deck[0]?.loaded ? deck[0] : undefined;
  if (!question) {
    const nothingIsLeft = !deck.length && counts?.remaining === 0;
    stage.dataset.state = nothingIsLeft ? "empty" : "loading";
  }
  if (question === staged) return;
  staged = question;
  paintedAt = null;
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

// Answering

// `given` is a button's data attributes: the verdict, and any side or grade.
function answer(given, pressedAt) {
  const wasOnScreen = paintedAt !== null && pressedAt >= paintedAt;
  if (!wasOnScreen || !isSignedIn()) return;
  const seconds = (pressedAt - paintedAt) / 1000;
  queueAnswer(staged.id, { ...given, seconds: seconds < BREAK_SECONDS ? seconds : null });
  const question = deck.shift();
  setHistory([...history, question]);
  moveOn(+1);
}

function undo() {
  if (!isSignedIn()) return;
  const question = history.at(-1);
  queueUndo(question.id);
  deck = [load(question), ...deck.filter(({ id }) => id !== question.id)];
  setHistory(history.slice(0, -1));
  moveOn(-1);
}

function setHistory(answered) {
  history = answered.slice(-UNDO_DEPTH);
  sessionStorage.setItem(HISTORY, JSON.stringify(history.map(({ id }) => id)));
}

// Counts one answer more or fewer, shows the deck's first question, and tells the service.
function moveOn(change) {
  if (counts) {
    counts = { answered: counts.answered + change, remaining: Math.max(counts.remaining - change, 0) };
  }
  if (!offline) clearWarning();
  render();
  sync();
}

// Keeping up with the service

let syncing = false;
let offline = false;
let timer;

function syncAfter(milliseconds) {
  clearTimeout(timer);
  timer = setTimeout(sync, milliseconds);
}

// Sends the outbox, and then refills the deck.
async function sync() {
  if (syncing || !isSignedIn()) return;
  syncing = true;
  try {
    do {
      await flush();
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      const lease = await call(`/api/questions/lease?kind=${kind}`, { method: "POST", signal });
      deal(lease);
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

// Brings the deck into line with a lease, which knows nothing of what the rater did while it was under way.
function deal(lease) {
  const pending = new Map(unsent().map(({ id, answer }) => [id, answer])); // each question's latest entry
  const isAnswered = (id) => pending.get(id) !== undefined; // an undo has no answer
  const offered = lease.questions.map(({ id }) => id).filter((id) => !isAnswered(id));
  // Even the question on the stage goes if it is no longer offered: its frame may have been withdrawn.
  deck = deck.filter(({ id }) => offered.includes(id) || pending.has(id));
  const fresh = offered.filter((id) => !deck.some((held) => held.id === id));
  deck.push(...fresh.map((id) => load({ id })));
  if (!pending.size || !counts) counts = lease;
  render();
}

// Buttons and keys

const actions = new Map([
  [$("#undo"), undo],
  [$("#zoom-in"), () => zoom.by(ZOOM_STEP)],
  [$("#zoom-out"), () => zoom.by(1 / ZOOM_STEP)],
]);
for (const button of document.querySelectorAll("[data-verdict]")) {
  actions.set(button, (event) => {
    // The second click of a double click would answer a question that nobody has looked at.
    const isSecondClick = event.detail > 1;
    if (!isSecondClick) answer(button.dataset, event.timeStamp);
  });
}
for (const [button, action] of actions) button.onclick = action;

// Each button names its keys in the template, as aria-keyshortcuts.
function buttonFor(key) {
  return [...actions.keys()].find((button) => button.ariaKeyShortcuts.toLowerCase().split(" ").includes(key));
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.shiftKey && PANS[event.key]) return zoom.move(...PANS[event.key]);
  const key = event.key.toLowerCase();
  const button = buttonFor(key);
  const isHeldEnter = event.repeat && key === "enter"; // it would click the focused button again and again
  if (button || isHeldEnter) event.preventDefault();
  if (button && !button.disabled && !event.repeat) actions.get(button)(event);
});
addEventListener("online", sync);
addEventListener("signed-in", sync);
addEventListener("beforeunload", (event) => {
  if (offline && unsent().length) event.preventDefault();
});
render();
sync();
