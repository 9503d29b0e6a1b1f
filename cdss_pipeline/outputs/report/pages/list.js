// Filtering and sorting the cohort table. The choices are kept in the address, so Back and reload restore them.
const SHOWN_AT_FIRST = 500;
const table = document.getElementById("cohort");
const form = document.getElementById("filters");
const more = document.getElementById("more");
const headers = [...table.tHead.rows[0].cells];
const asWritten = [...table.tBodies[0].rows];
const collator = new Intl.Collator("en", { numeric: true });
let rows = asWritten;
let state = new URLSearchParams();

const inGroup = (row, group) => row.dataset.groups.split(" ").includes(group);

function filter() {
  const chosen = (name) => form.elements[name]?.value ?? "";
  const search = chosen("search").trim().toLowerCase();
  const limit = state.has("all") ? Infinity : SHOWN_AT_FIRST;
  const theirs = rows.filter((row) =>
    ["site", "clinician"].every((name) => !chosen(name) || chosen(name) === `=${row.dataset[name]}`),
  );
  const found = theirs
    .filter((row) => !chosen("group") || inGroup(row, chosen("group")))
    .filter((row) => !search || [...row.cells].slice(0, 3).some((cell) => cell.textContent.toLowerCase().includes(search)));
  const visible = new Set(found.slice(0, limit));
  for (const row of rows) row.hidden = !visible.has(row);
  more.hidden = found.length <= limit;
  for (const figure of document.querySelectorAll("[data-count]")) {
    figure.textContent = theirs.filter((row) => inGroup(row, figure.dataset.count)).length;
  }
  const names = [...form.elements].filter((field) => field.value).map((field) => field.selectedOptions?.[0].text ?? `“${field.value}”`);
  const filters = names.length ? `: ${names.join(", ")}` : "";
  document.getElementById("count").textContent = `Showing ${visible.size} of ${rows.length} patients${filters}.`;
}

function sort() {
  const header = headers[state.get("sort")];
  if (!header) return;
  const descending = state.has("descending");
  for (const other of headers) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const text = (cell) => cell.dataset.sort ?? cell.textContent.replaceAll(",", "");
  const keys = new Map(asWritten.map((row) => [row, text(row.cells[header.cellIndex])]));
  // A cell with no number comes last either way.
  const blank = (row) => header.classList.contains("n") && !/^\d/.test(keys.get(row));
  rows = [...asWritten].sort((a, b) => blank(a) - blank(b) || collator.compare(keys.get(a), keys.get(b)) * (descending ? -1 : 1));
  table.tBodies[0].replaceChildren();
  for (const row of rows) table.tBodies[0].append(row);
}

function remember(name, value) {
  if (value) state.set(name, value);
  else state.delete(name);
  history.replaceState(null, "", `#${state}`);
}

function restore() {
  state = new URLSearchParams(location.hash.slice(1));
  for (const field of form.elements) {
    field.value = state.get(field.name) ?? "";
    if (field.selectedIndex === -1) field.value = "";
  }
  sort();
  filter();
}

for (const header of headers) {
  header.firstChild.addEventListener("click", () => {
    remember("descending", header.getAttribute("aria-sort") === "ascending" && "1");
    remember("sort", String(header.cellIndex));
    sort();
    filter();
  });
}
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  remember(target.name, target.value);
  filter();
});
more.addEventListener("click", () => {
  remember("all", "1");
  filter();
});
// A patient's page gets the choices and the patients shown, for its links to the list and to the next patient.
table.addEventListener("click", ({ target }) => {
  if (!target.matches("a")) return;
  const pages = [...table.querySelectorAll("tr:not([hidden]) a")].map((link) => link.getAttribute("href"));
  window.name = JSON.stringify({ choices: location.hash, pages });
});
addEventListener("hashchange", restore);
addEventListener("pageshow", restore);
restore();
