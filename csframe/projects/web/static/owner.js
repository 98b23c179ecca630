// Keeps the owner's figures current, and offers to copy a labeler's link.
"use strict";

function offerLinks() {
  for (const link of document.querySelectorAll(".invitation")) {
    // Behind a proxy only the browser knows the public address.
    if (link.textContent !== link.href) link.textContent = link.href;
    const button = link.nextElementSibling;
    button.hidden = !navigator.clipboard;
    button.onclick = async () => {
      await navigator.clipboard.writeText(link.href);
      button.textContent = "Copied";
    };
  }
}

function inUse(part) {
  const edited = (input) => input.value !== (input.defaultValue ?? "");
  // A row must not move under the pointer just before it is settled or removed.
  const pointed = part.matches("#disputes:hover") && part.querySelector("form");
  const fields = Array.from(part.querySelectorAll("input, select"));
  return pointed || part.querySelector(":focus-visible") || fields.some(edited);
}

async function poll() {
  try {
    if (!document.hidden) {
      update(await load(document.querySelector("main").dataset.poll), inUse);
      offerLinks();
      trouble("");
    }
  } catch (error) {
    const down = "The server does not answer, so these figures may be old.";
    trouble(error instanceof Refusal ? error.message : down);
  }
  schedule();
}

function schedule() {
  setTimeout(poll, document.getElementById("cost").dataset.fresh === "true" ? 5000 : 1500);
}

offerLinks();
schedule();
