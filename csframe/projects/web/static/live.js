// What both pages share: fetch the page again, and replace the parts of it that have changed.
"use strict";

const served = new Map(
  Array.from(document.querySelectorAll("[data-live]"), (part) => [part.id, part.outerHTML]),
);

class Refusal extends Error {}

// Gives the server's page. Throws a Refusal if asking again would not help.
async function load(address, options = {}) {
  const response = await fetch(address, { ...options, signal: AbortSignal.timeout(20000) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.ok) return page;
  const reason = page.querySelector("#refusal, #error")?.textContent ?? response.statusText;
  throw response.status < 500 ? new Refusal(reason) : new Error(reason);
}

function update(page, leave = () => false) {
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const part = document.getElementById(fresh.id);
    if (served.get(fresh.id) === fresh.outerHTML || leave(part)) continue;
    served.set(fresh.id, fresh.outerHTML);
    // The element itself stays, so that a screen reader announces what has changed in it.
    for (const name of part.getAttributeNames()) {
      if (!fresh.hasAttribute(name)) part.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) part.setAttribute(name, value);
    part.replaceChildren(...fresh.childNodes);
  }
}

function trouble(message) {
  const banner = document.getElementById("trouble");
  if (banner.textContent !== message) banner.textContent = message;
  banner.hidden = !message;
}
