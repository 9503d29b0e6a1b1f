// Sorting and searching the cohort table.
const SHOWN_AT_FIRST = 500;
const table = document.getElementById("cohort");
const search = document.getElementById("search");
const more = document.getElementById("more");
const rows = [...table.tBodies[0].rows];
const collator = new Intl.Collator("en", { numeric: true });
let limit = SHOWN_AT_FIRST;

function show() {
  const wanted = search.value.trim().toLowerCase();
  let found = 0;
  for (const row of rows) {
    const matches = !wanted || [...row.cells].slice(0, 3).some((cell) => cell.textContent.toLowerCase().includes(wanted));
    row.hidden = !matches || ++found > limit;
  }
  more.hidden = found <= limit;
  document.getElementById("count").textContent = `Showing ${Math.min(found, limit)} of ${rows.length} patients.`;
}

function sortBy(header) {
  const ascending = header.getAttribute("aria-sort") !== "ascending";
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const key = (row) => row.cells[header.cellIndex].dataset.sort ?? row.cells[header.cellIndex].textContent;
  rows.sort((a, b) => collator.compare(key(a), key(b)) * (ascending ? 1 : -1));
  table.tBodies[0].replaceChildren();
  for (const row of rows) table.tBodies[0].append(row);
  show();
}

for (const header of table.tHead.rows[0].cells) header.firstChild.addEventListener("click", () => sortBy(header));
search.addEventListener("input", show);
more.addEventListener("click", () => {
  limit = Infinity;
  show();
});
show();
