// The search among the classes. It forgives spelling, and looks in the descriptions too.
"use strict";

const RECENT_CLASSES_ON_TOP = 5;
const BY_DESCRIPTION = 2; // ranks up to this one are matches in the description

const classButtons = () => Array.from(byId("classes").children);
const hasManyClasses = () => byId("picker").classList.contains("many");
const markedClass = () => document.querySelector(".marked");

// Splits text into lower-case words without accents. Arabic and Persian digits become 0 to 9.
function wordsOf(text) {
  const plain = text
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[\u0660-\u0669\u06f0-\u06f9]/g, (digit) => digit.charCodeAt(0) % 16)
    .toLowerCase();
  return plain.split(/[\s_\-.,;:()]+/).filter(Boolean);
}

// The fewest edits that turn `typed` into the start of `word` (Damerau-Levenshtein distance).
function editsToPrefix(typed, word) {
  let before;
  let previous = Array.from({ length: word.length + 1 }, (_, j) => j);
  for (let i = 1; i <= typed.length; i++) {
    const row = [i];
    for (let j = 1; j <= word.length; j++) {
      const substitution = previous[j - 1] + (typed[i - 1] === word[j - 1] ? 0 : 1);
      row[j] = Math.min(substitution, previous[j] + 1, row[j - 1] + 1);
      if (i > 1 && j > 1 && typed[i - 1] === word[j - 2] && typed[i - 2] === word[j - 1]) {
        row[j] = Math.min(row[j], before[j - 2] + 1);
      }
    }
    [before, previous] = [previous, row];
  }
  return Math.min(...previous);
}

// Whether each typed word is among `words`, with one typo allowed in four letters and two in eight.
function resembles(typed, words) {
  return typed.every((one) => {
    const allowed = /\d/.test(one) ? 0 : Math.min(Math.floor(one.length / 4), 2);
    const near = (word) => editsToPrefix(one, word.slice(0, one.length + allowed)) <= allowed;
    return words.some((word) => word.includes(one) || (allowed && near(word)));
  });
}

// How well a class matches the typed words, from 7 for its very name to 0 for not at all.
function rankOf(button, typed) {
  const name = wordsOf(button.value);
  const [joinedName, joinedTyped] = [name.join(""), typed.join("")];
  if (joinedName === joinedTyped) return 7;
  if (hasManyClasses() && button.dataset.key === joinedTyped) return 6;
  if (joinedName.startsWith(joinedTyped)) return 5;
  if (typed.every((word) => joinedName.includes(word))) return 4;
  // Each tail of the name is a word too, so that "topup" is near the end of "card_top_up".
  const tails = name.map((_, at) => name.slice(at).join(""));
  if (resembles(typed, tails)) return 3;
  const everything = [...tails, ...wordsOf(button.title)];
  if (typed.every((one) => everything.some((word) => word.includes(one)))) return 2;
  return resembles(typed, everything) ? 1 : 0;
}

// Shows the classes that match, the best and then the most recently used first, and marks one.
function filterClasses() {
  const text = byId("find")?.value.trim() ?? "";
  const typed = wordsOf(text);
  // A short list keeps its order until it is searched, since people tap it by position.
  const recent = text || hasManyClasses() ? JSON.parse(byId("moves").dataset.recent) : [];
  const found = classButtons().map((button) => {
    const at = recent.slice(0, RECENT_CLASSES_ON_TOP).indexOf(button.value);
    let rank = 4;
    if (text) rank = button.value === text ? 8 : typed.length && rankOf(button, typed);
    return { button, rank, recency: at < 0 ? RECENT_CLASSES_ON_TOP : at };
  });
  const order = (one) => one.button.dataset.order;
  found.sort((a, b) => b.rank - a.rank || a.recency - b.recency || order(a) - order(b));
  found.forEach(({ button, rank, recency }, at) => {
    const list = byId("classes");
    if (list.children[at] !== button) list.insertBefore(button, list.children[at]);
    button.hidden = !rank;
    button.classList.toggle("by-description", rank <= BY_DESCRIPTION);
    button.classList.toggle("recent", recency < RECENT_CLASSES_ON_TOP);
  });
  byId("classes").scrollTop = 0;
  markClass(text && found[0].rank ? found[0].button : null);
  if (!found[0].rank) byId("match").textContent = "No class matches.";
}

// Marks the class that Enter would choose.
function markClass(button) {
  markedClass()?.classList.remove("marked");
  button?.classList.add("marked");
  button?.scrollIntoView({ block: "nearest" });
  byId("match").textContent = button ? `Enter chooses ${button.value}` : "";
}

function moveMark(by) {
  const shown = classButtons().filter((button) => !button.hidden);
  const at = shown.indexOf(markedClass());
  markClass(shown.at(at < 0 && by < 0 ? -1 : (at + by) % shown.length));
}

function clearFinder() {
  if (byId("find")) byId("find").value = "";
  filterClasses();
}
