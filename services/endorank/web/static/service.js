// Calls to the service, and the one place where a page says that something went wrong.

export const visitor = document.body.dataset.visitor;

export class Failure extends Error {
  // The status is the service's own, or 0 if it did not reply.
  constructor(message, status = 0, { objection, receipt } = {}) {
    super(message);
    this.status = status;
    this.objection = objection; // set if the user may overrule it
    this.receipt = receipt; // the id of a question whose answer is refused for good
  }

  // Whether the same request may succeed later, be it after signing in again.
  get passing() {
    return [0, 401, 403, 408, 429].includes(this.status) || this.status >= 500;
  }
}

// Fetches a path and returns its JSON or its text. Throws a Failure for any other reply, or for none.
export async function call(path, { headers, ...options } = {}) {
  let response, text;
  try {
    response = await fetch(path, { ...options, headers: { ...headers, "endorank-visitor": visitor } });
    text = await response.text();
  } catch {
    throw new Failure("The connection is lost.");
  }
  const isJson = response.headers.get("content-type") === "application/json";
  const isOurs = response.headers.has("endorank-reply") && (isJson || !response.url.includes("/api/"));
  if (!isOurs) throw new Failure("The service is not available.");
  const body = isJson ? JSON.parse(text) : text;
  if (response.ok && !response.redirected) return body;
  const details = isJson ? body : {};
  const failure = response.redirected
    ? new Failure("You are signed out.", 401)
    : new Failure(details.error ?? "The service is not available.", response.status, details);
  if (failure.status === 401) dispatchEvent(new Event("refused"));
  throw failure;
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

const banner = document.querySelector("#alert");
let shown; // what the banner says, and whether its cause may pass

export function warn(failure, advice = "") {
  const text = `${failure.message} ${advice}`;
  // Only if it is new, or a screen reader repeats it at every retry.
  if (shown?.text !== text) {
    banner.textContent = text;
    if (failure.status === 401 && visitor) banner.append(" ", signInLink());
  }
  shown = { text, passing: failure.passing };
}

function signInLink() {
  const href = `/sign-in?${new URLSearchParams({ next: location.pathname + location.search })}`;
  return Object.assign(document.createElement("a"), { href, textContent: "Sign in again" });
}

export function clearWarning() {
  banner.textContent = "";
  shown = undefined;
}

// Clears a warning whose cause has passed. A refusal stays until the user does something else.
export function recovered() {
  if (shown?.passing) clearWarning();
}
