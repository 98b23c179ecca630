// Shared by both pages: fetch a page from the server, and report trouble.
"use strict";

const REQUEST_TIMEOUT_MS = 20_000;

const byId = (id) => document.getElementById(id);
const pause = (ms) => new Promise((wake) => setTimeout(wake, ms));

// The server itself turned the request down. `receipt` is set if it can never succeed.
class Refusal extends Error {
  constructor(notice) {
    super(notice.textContent);
    this.receipt = notice.dataset.receipt;
  }
}

// Returns the server's page. A page from anything in between, such as a Wi-Fi gateway, is an error.
async function load(address, options = {}) {
  const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
  const response = await fetch(address, { ...options, signal });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.documentElement.hasAttribute("data-csframe") || response.status >= 500) {
    throw new Error("The server did not answer.");
  }
  if (!response.ok) throw new Refusal(page.querySelector("#refusal, #error"));
  return page;
}

function copyAttributes(element, fresh) {
  for (const name of element.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) element.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
}

// Shows a message at the top of the page, or with "" removes it.
function trouble(message) {
  const banner = byId("trouble");
  if (banner.textContent !== message) banner.textContent = message;
  banner.hidden = !message;
}
