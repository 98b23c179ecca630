// Keys, the class finder, and sending an answer until the server has it.
"use strict";

const byId = (id) => document.getElementById(id);
const form = byId("answer");
const storageKey = `csframe unsent ${new URL(form.action).search.slice(-12)}`;
const pause = (seconds) => new Promise((wake) => setTimeout(wake, 1000 * seconds));
let sending = false;
let requests = 0;
let timer;

// Storage may be switched off. The answer is then kept only while the page is open.
function stored(action, ...values) {
  try {
    return localStorage[action](storageKey, ...values);
  } catch {
    return null;
  }
}

async function send(body) {
  sending = true;
  requests += 1;
  stored("setItem", body);
  form.classList.add("sending");
  for (;;) {
    try {
      show(await load(form.action, { method: "POST", body: new URLSearchParams(body) }));
      history.replaceState(null, "", form.action);
      scrollTo(0, 0);
      break;
    } catch (error) {
      if (error instanceof Refusal) {
        trouble(`Your answer was not saved. ${error.message}`);
        break;
      }
      trouble("The server cannot save just now. Your answer is kept here and will be sent again.");
      await pause(1);
    }
  }
  stored("removeItem");
  sending = false;
  // The second tap of a double tap must not land on the next row.
  setTimeout(() => sending || form.classList.remove("sending"), 250);
}

async function look() {
  const mine = ++requests;
  try {
    const page = await load(form.action);
    if (mine === requests) show(page, (part) => part.id === "outcome");
  } catch (error) {
    if (mine !== requests) return;
    trouble(error instanceof Refusal ? error.message : "The server does not answer. Still trying.");
    timer = setTimeout(look, 3000);
  }
}

function show(page, leave) {
  update(page, leave);
  trouble("");
  begin();
}

function begin() {
  const { state } = byId("row").dataset;
  clearTimeout(timer);
  if (state !== "asking") {
    timer = setTimeout(() => sending || look(), state === "waiting" ? 300 : 3000);
  }
  const finder = byId("find");
  if (!finder) return;
  finder.value = "";
  filter();
  if (byId("picker").classList.contains("keyed")) finder.blur();
  else if (matchMedia("(pointer: fine)").matches) finder.focus({ preventScroll: true });
}

const classes = () => Array.from(byId("classes").children);
const plain = (text) =>
  text.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[\s_-]+/g, " ").trim().toLowerCase();

// Shows the classes that have every typed word, and marks the best of them for Enter.
function filter() {
  const typed = plain(byId("find").value);
  const rank = (button) => {
    const name = plain(button.value);
    if (name === typed) return 4;
    if (byId("picker").classList.contains("many") && button.firstChild.textContent === typed) return 3;
    if (name.startsWith(typed)) return 2;
    return typed.split(" ").every((word) => name.includes(word)) ? 1 : 0;
  };
  const ranks = classes().map(rank);
  classes().forEach((button, at) => (button.hidden = !ranks[at]));
  const best = Math.max(...ranks);
  byId("no-match").hidden = best > 0;
  mark(typed && best ? classes()[ranks.indexOf(best)] : null);
}

function mark(button) {
  document.querySelector(".marked")?.classList.remove("marked");
  button?.classList.add("marked");
  button?.scrollIntoView({ block: "nearest" });
}

function step(by) {
  const shown = classes().filter((button) => !button.hidden);
  const at = shown.indexOf(document.querySelector(".marked"));
  mark(shown.at(at < 0 && by < 0 ? -1 : (at + by) % shown.length));
}

// What a key does, or nothing if it is the browser's own.
function command(key, finder) {
  const typing = finder && document.activeElement === finder;
  const press = (button) => button && (() => button.click());
  if (typing) {
    if (key === "Enter") return () => document.querySelector(".marked")?.click();
    if (key === "ArrowDown" || key === "ArrowUp") return () => step(key === "ArrowUp" ? -1 : 1);
    if (key === "Escape" && (finder.value || !byId("back"))) return begin;
    if (finder.value) return null;
  }
  if (key === "Escape") return press(byId("back"));
  if (byId("picker").classList.contains("many")) {
    if (key.length === 1 && key !== " ") finder.focus();
    return press({ ArrowLeft: byId("undo"), ArrowRight: byId("skip") }[key]);
  }
  if (typing) return null;
  if (key === "/") return finder && (() => finder.focus());
  const keyed = (button) => button.firstChild.textContent === key.toLowerCase();
  return press([...classes(), byId("undo"), byId("skip")].find(keyed));
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.repeat && event.key === "Enter") event.preventDefault();
  const act = command(event.key, byId("find"));
  if (!act) return;
  event.preventDefault();
  // A key that is held down must not answer rows that nobody has read.
  if (!event.repeat || ["ArrowUp", "ArrowDown"].includes(event.key)) act();
});

form.addEventListener("input", filter);
form.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!sending) send(new URLSearchParams(new FormData(form, event.submitter)).toString());
});

begin();
const unsent = stored("getItem");
if (unsent) send(unsent);
