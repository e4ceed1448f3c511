"use strict";
const PAGE_ROWS = innerWidth < 640 ? 6 : 10; // Even, so that a key's couplets stay whole.
const MORE_ROWS = 1000;
const SHEET_ROWS = 12;
// The part of A4 or Letter paper that every printer reaches, in CSS pixels.
const [PAPER_WIDTH, PAPER_HEIGHT] = [680, 940];
const PNG_DPI = 300;
const CSS_DPI = 96;
const LARGEST_CANVAS = 16000;

function element(tag, properties, parent) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function button(text, action, parent, title = "") {
  return element("button", { type: "button", textContent: text, onclick: action, title }, parent);
}

// Searches ignore letter case and accents.
function folded(text) {
  return text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
}

function labelCells(table, rows) {
  const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  for (const row of rows) {
    [...row.cells].forEach((cell, at) => (cell.dataset.heading = headings[at]));
  }
}

function makeSearchable(table) {
  const [visible, rest] = table.tBodies;
  const rows = [...visible.rows, ...rest.rows];
  const texts = new Map();
  let limit = rows.length > 1.5 * PAGE_ROWS ? PAGE_ROWS : rows.length;
  rest.remove();

  const controls = Object.assign(document.createElement("div"), { className: "controls" });
  table.parentElement.before(controls);
  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search this table" }, controls);
  const count = element("span", { className: "quiet", role: "status" }, controls);
  const more = button("", () => show((limit += MORE_ROWS)), controls);
  controls.hidden = rows.length <= limit;

  function textOf(row) {
    if (!texts.has(row)) texts.set(row, folded([...row.cells].map((cell) => cell.textContent).join(" ")));
    return texts.get(row);
  }

  function show(most = limit) {
    const words = folded(search.value).split(/\s+/).filter(Boolean);
    const found = rows.filter((row) => words.every((word) => textOf(row).includes(word)));
    const shown = found.slice(0, most);
    labelCells(table, shown);
    visible.replaceChildren(...shown);
    count.textContent = `${shown.length} of ${found.length} ${words.length ? "matching " : ""}rows`;
    more.hidden = shown.length === found.length;
    more.textContent = found.length - shown.length > MORE_ROWS ? `Show ${MORE_ROWS} more` : "Show all";
  }

  function sortBy(heading) {
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    const words = new Intl.Collator("en", { numeric: true }).compare;
    const compare = heading.matches(".number") ? (a, b) => a - b : words;
    const keys = new Map(rows.map((row) => [row, row.cells[heading.cellIndex].textContent]));
    rows.sort((first, second) => {
      const [a, b] = [keys.get(first), keys.get(second)];
      // Empty cells come last either way.
      return a === "" || b === "" ? (a === "") - (b === "") : direction * compare(a, b);
    });
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    show();
  }

  for (const heading of rows.length > 2 ? table.tHead.rows[0].cells : []) {
    const label = [...heading.childNodes];
    button("", () => sortBy(heading), heading, "Sort").append(...label);
  }
  search.oninput = () => show();
  // Where sheets pick out what matters, only their brief list is printed at length.
  const isLongInPrint = table.matches(".brief") || !document.querySelector(".sheet");
  addEventListener("beforeprint", () => show(Math.max(limit, isLongInPrint ? MORE_ROWS : SHEET_ROWS)));
  addEventListener("afterprint", () => show());
  show();
}

function download(blob, name) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name }, document.body);
  link.click();
  link.remove();
}

function svgOf(image) {
  const bytes = Uint8Array.from(atob(image.src.split(",")[1]), (letter) => letter.charCodeAt(0));
  return new Blob([bytes], { type: "image/svg+xml" });
}

function savePng(image, name) {
  const [width, height] = [image.naturalWidth, image.naturalHeight];
  const scale = Math.min(PNG_DPI / CSS_DPI, LARGEST_CANVAS / Math.max(width, height));
  const canvas = canvasOf(width * scale, height * scale);
  canvas.drawImage(image, 0, 0, width * scale, height * scale);
  canvas.canvas.toBlob((blob) => download(blob, `${name}.png`));
}

async function savePdf(image, name) {
  const svg = new DOMParser().parseFromString(await svgOf(image).text(), "image/svg+xml");
  download(await new Pdf().file(svg.documentElement), `${name}.pdf`);
}

function makeSaveable(figure) {
  const [image, name] = [figure.querySelector("img"), figure.dataset.name];
  const viewer = document.getElementById("viewer");
  const bar = element("div", { className: "saving" }, figure);
  image.onclick = () => {
    viewer.lastChild.replaceChildren(image.cloneNode());
    viewer.showModal();
  };
  viewer.onclick = () => viewer.close();
  button("Open", image.onclick, bar);
  // A viewer such as MLflow's shows the page in a frame that may not save files.
  if (window !== top) return;
  button("SVG", () => download(svgOf(image), `${name}.svg`), bar, "Save as SVG");
  button("PDF", () => savePdf(image, name), bar, "Save as PDF");
  button("PNG", () => savePng(image, name), bar, `Save as PNG at ${PNG_DPI} dots an inch`);
}

function fitToPaper(sheet) {
  const usual = 0.75;
  sheet.style.width = `${PAPER_WIDTH / usual}px`;
  sheet.style.setProperty("--fit", Math.max(0.45, Math.min(usual, PAPER_HEIGHT / sheet.offsetHeight)));
  sheet.style.width = "";
}

function mendLinks() {
  // A bundle does not know where it lies, but its page can see that it is in a project.
  const isInProject = /\/models\/[^/]+\/[^/]+\/report\.html$/.test(location.pathname);
  for (const link of document.querySelectorAll("a[data-in-project]")) link.hidden = !isInProject;
  // In a frame the page has no folder, and following any link would blank it.
  if (window === top) return;
  const hint = "Download this page to save its figures.";
  element("span", { className: "quiet", textContent: hint }, document.querySelector("nav"));
  for (const link of document.querySelectorAll("a[href]")) {
    const address = link.getAttribute("href");
    if (!address.startsWith("#")) link.removeAttribute("href");
    else link.onclick = (event) => {
      event.preventDefault();
      document.getElementById(address.slice(1)).scrollIntoView();
    };
  }
}

// Before the tables set their later rows aside.
mendLinks();
document.querySelectorAll("table.cards").forEach((table) => labelCells(table, table.tBodies[0].rows));
document.querySelectorAll("table.searchable").forEach(makeSearchable);
document.querySelectorAll("figure").forEach(makeSaveable);
addEventListener("beforeprint", () => document.querySelectorAll(".sheet").forEach(fitToPaper));
