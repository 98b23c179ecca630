// The answers that the server has not confirmed yet.
//
// Each has its own key in localStorage, so tabs cannot overwrite one another, and any tab can send
// what a closed one left. The keys name the project and the labeler, and so outlive a link.
"use strict";

// Runs `use` on localStorage, which may be switched off or full. Returns undefined if it fails.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

class Outbox {
  #prefix;
  #own = new Map(); // this tab's answers, kept here too in case storage fails

  constructor(account) {
    this.#prefix = `csframe unsent ${JSON.stringify(account)} `;
  }

  add(body) {
    const receipt = `${Date.now()}-${crypto.getRandomValues(new Uint32Array(2)).join("-")}`;
    this.#own.set(receipt, body);
    withStorage((storage) => storage.setItem(this.#prefix + receipt, body));
  }

  remove(receipt) {
    this.#own.delete(receipt);
    withStorage((storage) => storage.removeItem(this.#prefix + receipt));
  }

  // Returns [receipt, body] of the oldest unconfirmed answer of any tab, or undefined.
  oldest() {
    return [...this.#own, ...this.#stored()].sort(([a], [b]) => a.localeCompare(b))[0];
  }

  // Whether closing this tab would lose an answer.
  get fragile() {
    const stored = new Map(this.#stored());
    return [...this.#own.keys()].some((receipt) => !stored.has(receipt));
  }

  #stored() {
    return (withStorage(Object.entries) ?? [])
      .filter(([key]) => key.startsWith(this.#prefix))
      .map(([key, body]) => [key.slice(this.#prefix.length), body]);
  }
}
