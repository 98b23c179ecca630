// Keys and taps, and the guard that keeps them from answering a row that nobody has seen.
"use strict";

// Nobody reads a row this quickly, so input within this time was meant for the row before.
const REACTION_MS = 300;

const guard = {
  opensAt: Infinity, // on the clock of event.timeStamp
  typedAhead: false, // some of the search was typed too early, so it may be incomplete
  timer: undefined,

  close() {
    clearTimeout(this.timer);
    this.opensAt = Infinity;
    byId("answer").setAttribute("aria-busy", "true");
  },

  // Accepts input once the row has been on the screen for a moment. A hidden tab draws no frame.
  openSoon() {
    this.close();
    const mine = (this.pending = {});
    requestAnimationFrame(() => {
      if (mine !== this.pending || byId("answer").classList.contains("sending")) return;
      this.opensAt = performance.now() + REACTION_MS;
      this.timer = setTimeout(() => byId("answer").removeAttribute("aria-busy"), REACTION_MS + 5);
    });
  },

  // Whether the input came late enough. A key that did not restarts the wait, to end its burst.
  admits(event) {
    if (event.timeStamp >= this.opensAt) return true;
    if (event.type === "keydown" && this.opensAt < Infinity) this.openSoon();
    return false;
  },
};

// The key as our shortcuts name it. On an Arabic or Russian layout, letters go by position.
function keyName({ key, code, shiftKey }) {
  const named = { ArrowLeft: "←", ArrowRight: "→", "؟": "?" }[key];
  if (named || /^[a-z0-9?!/]$/i.test(key)) return named ?? key.toLowerCase();
  const byPosition = code.startsWith("Digit") || (code.startsWith("Key") && /[^ -~]/.test(key));
  return byPosition && !shiftKey ? code.at(-1).toLowerCase() : key;
}

// The button that a key stands for outside the finder, if any.
function buttonFor(event) {
  const key = keyName(event);
  const moves = [byId("undo"), byId("skip")];
  if (key === "←" || key === "→") {
    const selecting = event.shiftKey || !getSelection().isCollapsed;
    return selecting ? null : moves.find((button) => button.dataset.key === key);
  }
  if (hasManyClasses()) return null;
  const buttons = [...classButtons(), ...moves];
  const sameName = classButtons().find((button) => button.value === event.key);
  return sameName ?? buttons.find((button) => button.dataset.key === key);
}

function press(button, event) {
  event.preventDefault();
  // A key that is held down must not answer one row after another.
  if (guard.admits(event) && !event.repeat && !button.matches(":disabled")) button.click();
}

function onFinderKey(event) {
  if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    event.preventDefault();
    moveMark(event.key === "ArrowUp" ? -1 : 1);
  } else if (event.key === "Escape") {
    guard.typedAhead = false;
    clearFinder();
    byId("row").focus({ preventScroll: true });
  } else if (event.key === "Enter") {
    event.preventDefault();
    const [marked, incomplete] = [markedClass(), guard.typedAhead];
    guard.typedAhead = false;
    if (incomplete) {
      clearFinder();
      byId("match").textContent = "You began typing before this row was shown. Please type again.";
    } else if (marked) {
      press(marked, event);
    }
  } else if (event.key.length === 1 && !guard.admits(event)) {
    event.preventDefault();
    guard.typedAhead = true;
  }
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const key = keyName(event);
  const finder = byId("find");
  const inFinder = event.target === finder;
  if (document.querySelector("dialog[open]")) {
    if (key === "?" && !event.repeat) byId("guide-dialog").close();
    return;
  }
  if (inFinder && (finder.value || !["?", "!", "←", "→"].includes(key))) return onFinderKey(event);

  const button = buttonFor(event);
  if (button) return press(button, event);
  if (key === "?" || key === "!") {
    event.preventDefault();
    if (!event.repeat) byId(key === "?" ? "open-guide" : "open-flag").click();
  } else if (key === "Escape") {
    guard.typedAhead = false;
    byId("back")?.click();
  } else if (key === "Enter" || key === " ") {
    const onButton = event.target.matches("#answer button");
    if (onButton && (!guard.admits(event) || event.repeat)) event.preventDefault();
    if (key === "Enter") guard.typedAhead = false;
  } else if (finder && key === "/") {
    event.preventDefault();
    finder.focus();
  } else if (finder && hasManyClasses() && event.key.length === 1) {
    finder.focus();
    onFinderKey(event);
  }
});

// A tap counts from when the finger came down, and the second of a double tap never counts.
let pressedInTime = false;
byId("answer").addEventListener("pointerdown", (event) => (pressedInTime = guard.admits(event)));
byId("answer").addEventListener("click", (event) => {
  const byPointer = event.detail > 0;
  const tooEarly = byPointer ? !pressedInTime || event.detail > 1 : !guard.admits(event);
  if (tooEarly && event.target.closest("button[name]")) event.preventDefault();
});

// A click gives no button the focus, even if it is ignored, so Space goes on scrolling the row.
byId("answer").addEventListener("mousedown", (event) => {
  if (event.target.closest("button")) event.preventDefault();
});
