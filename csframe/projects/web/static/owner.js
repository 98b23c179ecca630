// The owner's page: keep its figures current, and offer to copy a labeler's link.
"use strict";

const POLL_MS = { current: 5000, updating: 1500 };
const main = document.querySelector("main");

// Makes `node` like `fresh`. Nodes are reused, so a field keeps its cursor and what was typed.
function patch(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  copyAttributes(node, fresh);
  const unused = Array.from(node.childNodes);
  const children = Array.from(fresh.childNodes, (wanted) => {
    const at = unused.findIndex((old) => old.nodeName === wanted.nodeName && old.id === wanted.id);
    if (at < 0) return wanted;
    const [old] = unused.splice(at, 1);
    patch(old, wanted);
    return old;
  });
  unused.forEach((old) => old.remove());
  // New nodes go around those that stay, since moving a field would take its focus away.
  let next = node.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else if (child.contains(document.activeElement)) next = child.nextSibling;
    else node.insertBefore(child, next);
  }
}

function update(page) {
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const part = byId(fresh.id);
    // A row must not move under the pointer just before it is settled. The page says so.
    const pointedAt = matchMedia("(hover: hover)").matches && part.matches(".cases:has(form):hover");
    if (!pointedAt) patch(part, fresh);
  }
}

// Behind a proxy, only the browser knows the public address.
function showPublicLinks() {
  for (const link of document.querySelectorAll(".invitation")) {
    if (link.textContent !== link.href) link.textContent = link.href;
    link.nextElementSibling.hidden = !navigator.clipboard;
  }
  if (!["localhost", "127.0.0.1", "[::1]"].includes(location.hostname)) byId("local")?.remove();
}

async function poll() {
  try {
    if (!document.hidden) {
      const page = await load(main.dataset.poll);
      // The public address goes in first, so that a link that is being selected is left alone.
      for (const link of page.querySelectorAll(".invitation")) {
        link.textContent = new URL(link.getAttribute("href"), location).href;
      }
      update(page);
      showPublicLinks();
      trouble("");
    }
  } catch (error) {
    const down = "The server does not answer, so these figures may be old.";
    trouble(error instanceof Refusal ? error.message : down);
  }
  schedule();
}

function schedule() {
  setTimeout(poll, byId("cost").dataset.fresh === "true" ? POLL_MS.current : POLL_MS.updating);
}

main.addEventListener("click", async ({ target }) => {
  if (!target.matches(".copy")) return;
  await navigator.clipboard.writeText(target.previousElementSibling.href);
  target.textContent = "Copied";
});

if (byId("error")) {
  // What was typed into the refused form stays, and a reload does not send it again.
  for (const input of main.querySelectorAll("input:not([type])")) input.value += "";
  history.replaceState(null, "", main.dataset.home);
}
showPublicLinks();
schedule();
