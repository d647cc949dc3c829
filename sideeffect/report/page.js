"use strict";

// A row's id starts with its pane: (s)ource, (e)ffects, (g)raph or (r)estore.
const MOST_USED = 200;
const panes = [...document.querySelectorAll(".rows")];
const byId = (id) => document.getElementById(id);
const words = (text) => (text ? text.split(" ") : []);
const rowAt = (event) => event.target.closest?.(".row");

const links = new Map();
function link(from, to) {
  if (links.has(from)) links.get(from).push(to);
  else links.set(from, [to]);
}
for (const row of document.querySelectorAll("[data-to]")) {
  for (const id of words(row.dataset.to)) {
    link(row.id, id);
    link(id, row.id);
  }
}

// What a row is linked to, and the rest of each effect among those.
function counterparts(row) {
  const direct = links.get(row.id) ?? [];
  const found = new Set([row.id, ...direct]);
  for (const effect of direct.filter((id) => id[0] === "e")) {
    for (const id of links.get(effect)) if (id[0] !== row.id[0]) found.add(id);
  }
  return [...found].map(byId).filter(Boolean);
}

// The nodes that some nodes are computed from, nearest first.
function ingredients(rows) {
  const found = new Set(rows.filter((row) => row.dataset.uses).slice(0, MOST_USED));
  for (const row of found) {
    if (found.size > MOST_USED) break;
    for (const id of words(row.dataset.uses)) found.add(byId(id));
  }
  return [...found];
}

// Only the pane scrolls: scrollIntoView would move a notebook around the page too.
function reveal(pane, row) {
  const frame = pane.getBoundingClientRect();
  const box = row.getBoundingClientRect();
  if (box.top < frame.top || box.bottom > frame.bottom) {
    pane.scrollTop += box.top - frame.top - Math.max(0, frame.height - box.height) / 3;
  }
}

let current = null;
let lit = [];
let used = [];
// A line of the traced function's own file comes before those of the libraries that it called.
function firstLit(pane) {
  const rows = lit.filter((row) => !row.hidden && pane.contains(row));
  return rows.find((row) => row.classList.contains("home")) ?? rows[0];
}

function light(row) {
  if (row === current) return;
  for (const each of lit) each.classList.remove("lit");
  for (const each of used) each.classList.remove("used");
  current = row;
  lit = row ? counterparts(row) : [];
  used = ingredients(lit);
  for (const each of lit) each.classList.add("lit");
  for (const each of used) each.classList.add("used");
  for (const pane of panes) {
    const first = !pane.contains(row) && firstLit(pane);
    if (!first) continue;
    reveal(pane, first);
    // Blocks that come into view get their true heights, which may move the row again.
    requestAnimationFrame(() => requestAnimationFrame(() => row === current && reveal(pane, first)));
  }
}

// A click holds the light where it is, so that the pointer can go and scroll another pane.
let held = null;
document.addEventListener("mousemove", (event) => {
  if (!held && rowAt(event)) light(rowAt(event));
});
document.addEventListener("mouseover", (event) => {
  if (!held && rowAt(event) && !document.activeElement.matches(".row")) light(rowAt(event));
});
document.addEventListener("focusin", (event) => rowAt(event) && light(rowAt(event)));
document.addEventListener("click", (event) => {
  if (event.target.closest("details")) return;
  const anchor = event.target.closest("a");
  if (anchor) {
    event.preventDefault(); // in a notebook's frame, the link would load the notebook
    held = byId(anchor.getAttribute("href").slice(1));
    held.focus({ preventScroll: true });
    reveal(held.closest(".rows"), held);
    return;
  }
  held = rowAt(event) === held ? null : rowAt(event);
  if (held) light(held);
});

function neighbour(row, step) {
  const rows = [...row.closest(".rows").querySelectorAll(".row:not([hidden])")];
  return rows[rows.indexOf(row) + step];
}
function across(row, step) {
  const here = panes.indexOf(row.closest(".rows"));
  const others = step > 0 ? panes.slice(here + 1) : panes.slice(0, here).reverse();
  return others.map(firstLit).find(Boolean);
}
const MOVES = {
  ArrowDown: (row) => neighbour(row, 1),
  ArrowUp: (row) => neighbour(row, -1),
  ArrowRight: (row) => across(row, 1),
  ArrowLeft: (row) => across(row, -1),
};
document.addEventListener("keydown", (event) => {
  const row = rowAt(event);
  if (event.key === "Escape") {
    held = null;
    light(null);
  } else if (row && MOVES[event.key] && !(event.altKey || event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    light(row);
    MOVES[event.key](row)?.focus();
  }
});

// A row's words as they are on the screen, where styles add "line" and the gaps between cells.
const plain = (text) => text.toLowerCase().replaceAll("\u2192", "->").replace(/\s+/g, " ");
const wordings = new Map();
function wording(row) {
  if (!wordings.has(row)) {
    const cells = [...row.querySelectorAll(".n, .kind, .target, .line, p, pre")];
    const texts = cells.map((cell) => (cell.matches(".line") ? "line " : "") + cell.textContent);
    wordings.set(row, plain(texts.join(" ")));
  }
  return wordings.get(row);
}

const search = document.querySelector("#effects input");
function filter() {
  const wanted = plain(search.value).trim();
  const count = document.querySelector("#effects .count");
  let shown = 0;
  for (const block of document.querySelectorAll("#effects .block")) {
    const rows = [...block.querySelectorAll(".row:not(.ending)")];
    for (const row of rows) row.hidden = wanted !== "" && !wording(row).includes(wanted);
    const visible = rows.filter((row) => !row.hidden).length;
    block.style.setProperty("--rows", visible);
    block.hidden = rows.length === block.children.length && !visible;
    shown += visible;
  }
  count.dataset.all ??= count.textContent;
  count.textContent = (wanted ? `${shown.toLocaleString("en")} of ` : "") + count.dataset.all;
}
if (search) {
  search.addEventListener("input", filter);
  // After Back, the browser fills the box in again, with no event of its own.
  addEventListener("pageshow", () => setTimeout(() => search.value && filter()));
}
