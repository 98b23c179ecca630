// The labeler's page: send each answer until it is confirmed, and show the next row.
"use strict";

const RETRY_MS = 1000;
const SLOW_MS = 2000;
const POLL_MS = { waiting: 300, done: 3000 };
const RENEW_MS = 60_000;
const IDLE_MS = 3_600_000; // a page that nobody has touched for this long lets its row go

const form = byId("answer");
const { account, renew: renewAddress } = document.querySelector("main").dataset;
const outbox = new Outbox(account);
const served = new Map(
  Array.from(document.querySelectorAll("[data-live]"), (part) => [part.id, part.outerHTML]),
);
let sending = false;
let latestRequest = 0;
let pollTimer;
let lastActivity = Date.now();

const shownEntry = () => form.elements.entry?.value;
const withMidnight = (address) => `${address}&midnight=${new Date().setHours(0, 0, 0, 0) / 1000}`;

// Replaces the parts of this page that differ on the server's, but for the one with the id `keep`.
function update(page, keep) {
  for (const fresh of page.querySelectorAll("[data-live]")) {
    if (served.get(fresh.id) === fresh.outerHTML || fresh.id === keep) continue;
    served.set(fresh.id, fresh.outerHTML);
    // The element itself stays, so that a screen reader announces what has changed in it.
    copyAttributes(byId(fresh.id), fresh);
    byId(fresh.id).replaceChildren(...fresh.childNodes);
  }
}

function show(page, keep) {
  const before = shownEntry();
  update(page, keep);
  trouble("");
  if (shownEntry() !== before) {
    scrollTo(0, 0);
    clearFinder();
    guard.openSoon();
  }
  announceClassChanges();
  clearTimeout(pollTimer);
  pollIfNoRow();
}

// Adds a message that stays until the labeler's next answer.
function notify(...content) {
  const notice = document.createElement("p");
  notice.className = "banner";
  notice.append(...content);
  byId("notices").append(notice);
}

// Says which classes or keys are new since this labeler last saw the list.
let knownKeys = JSON.parse(withStorage((all) => all.getItem(`csframe keys ${account}`)) ?? "null");
function announceClassChanges() {
  const keys = classButtons().map(({ value, dataset }) => `${value} (${dataset.key})`);
  const news = keys.filter((key) => !knownKeys?.includes(key));
  if (!news.length) return;
  if (knownKeys) notify(`The classes have changed. New, or on a new key: ${news.join(", ")}.`);
  knownKeys = keys;
  withStorage((all) => all.setItem(`csframe keys ${account}`, JSON.stringify(keys)));
}

function submit(fields) {
  outbox.add(new URLSearchParams(fields).toString());
  byId("notices").replaceChildren();
  guard.typedAhead = false;
  // Focus leaves the button, so that Space scrolls the next row and does not answer it.
  byId("row").focus({ preventScroll: true });
  sendAll();
}

async function sendAll() {
  if (sending || !outbox.oldest()) return;
  sending = true;
  latestRequest += 1;
  guard.close();
  form.classList.add("sending");
  for (let next; (next = outbox.oldest()); ) {
    if (!(await send(...next))) await pause(RETRY_MS);
  }
  sending = false;
  form.classList.remove("sending");
  if (byId("outcome").dataset.receipt === undefined) {
    // Another tab delivered the answer, or the server refused it.
    setOutcome("");
    await poll();
  }
  clearFinder();
  guard.openSoon();
}

// Sends one answer. It leaves the outbox only if the server's reply bears its receipt.
async function send(receipt, body) {
  const where = outbox.fragile ? "while this page stays open" : "in this browser";
  const kept = `Your answer is kept ${where}, and will be sent again.`;
  const slow = setTimeout(() => trouble(`The server is slow. ${kept}`), SLOW_MS);
  setOutcome("Saving…");
  try {
    const address = `${withMidnight(form.action)}&receipt=${receipt}`;
    const page = await load(address, { method: "POST", body: new URLSearchParams(body) });
    if (page.getElementById("outcome")?.dataset.receipt !== receipt) throw new Error("no receipt");
    outbox.remove(receipt);
    history.replaceState(null, "", form.action);
    show(page);
    // A warning must not be replaced at once by the outcome of the next answer in the outbox.
    if (outbox.oldest() && byId("outcome").matches(".warning")) notify(...byId("outcome").childNodes);
    return true;
  } catch (error) {
    if (error.receipt === receipt) {
      outbox.remove(receipt);
      notify(`Your answer was not saved: ${error.message}.`);
      return true;
    }
    const cause = error instanceof Refusal ? error.message : "The server cannot save just now.";
    trouble(`${cause} ${kept}`);
    return false;
  } finally {
    clearTimeout(slow);
  }
}

// Replaces the server's message about the last answer.
function setOutcome(text) {
  const outcome = byId("outcome");
  outcome.textContent = text;
  outcome.className = "quiet";
  delete outcome.dataset.receipt;
  served.delete("outcome");
}

function pollIfNoRow() {
  const delay = POLL_MS[byId("row").dataset.state];
  if (delay) pollTimer = setTimeout(() => sending || poll(), delay);
}

async function poll() {
  const mine = ++latestRequest;
  try {
    const page = await load(withMidnight(form.action));
    if (mine === latestRequest) show(page, "outcome");
  } catch (error) {
    if (mine !== latestRequest) return;
    reportFailure(error);
    pollTimer = setTimeout(() => sending || poll(), POLL_MS.done);
  }
}

function reportFailure(error) {
  trouble(error instanceof Refusal ? error.message : "The server does not answer. Still trying.");
}

// Keeps the row reserved while the page is open, and the totals right after midnight.
async function renew() {
  sendAll();
  if (sending || Date.now() - lastActivity > IDLE_MS) return;
  const mine = latestRequest;
  try {
    const body = new URLSearchParams({ entry: shownEntry() ?? "" });
    const page = await load(withMidnight(renewAddress), { method: "POST", body });
    if (mine !== latestRequest) return;
    update(page);
    trouble("");
  } catch (error) {
    if (mine === latestRequest) reportFailure(error);
  }
}

form.addEventListener("input", filterClasses);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!sending) submit(new FormData(form, event.submitter));
});

form.addEventListener("click", (event) => {
  if (event.target.closest("#fold")) {
    const folded = form.classList.toggle("folded");
    byId("fold").textContent = folded ? "Show classes" : "Hide classes";
    byId("fold").setAttribute("aria-expanded", !folded);
  } else if (event.target.closest("#open-flag") && !sending) {
    // The flag is for the row that is shown now, whatever the page shows when it is sent.
    byId("flag").about = { entry: shownEntry(), row: form.elements.row.value };
    byId("flag-and-skip").hidden = byId("skip").disabled;
    byId("flag-dialog").showModal();
  }
});

byId("flag").addEventListener("submit", ({ target, submitter }) => {
  if (submitter.value === "cancel") return;
  const fields = { ...target.about, ...Object.fromEntries(new FormData(target)) };
  submit(submitter.value === "skip" ? { ...fields, skip: 1 } : fields);
  target.reset();
});

byId("open-guide").addEventListener("click", async (event) => {
  event.preventDefault();
  const text = byId("guide-text");
  byId("guide-dialog").showModal();
  text.focus();
  try {
    const guide = (await load(byId("open-guide").href)).getElementById("guide");
    for (const anchor of guide.querySelectorAll("a")) anchor.target = "_blank";
    text.className = "prose";
    text.replaceChildren(...guide.childNodes);
  } catch {
    if (!text.children.length) text.textContent = "The guide cannot be loaded just now.";
  }
});

for (const dialog of document.querySelectorAll("dialog")) {
  dialog.addEventListener("close", () => {
    byId("row").focus({ preventScroll: true });
    guard.openSoon();
  });
}

for (const type of ["keydown", "pointerdown", "pointermove", "scroll"]) {
  addEventListener(type, () => (lastActivity = Date.now()), { passive: true });
}
addEventListener("beforeunload", (event) => outbox.fragile && event.preventDefault());
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !sending) guard.openSoon();
});

byId("open-history").href = withMidnight(byId("open-history").href);
clearFinder();
announceClassChanges();
guard.openSoon();
pollIfNoRow();
renew();
setInterval(renew, RENEW_MS);
