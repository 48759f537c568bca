const collator = new Intl.Collator(undefined, { numeric: true });

// Makes a table sortable and paged. Returns a function that filters it by a test, and counts the matches.
function enliven(listing) {
  const body = listing.querySelector("tbody"), headings = [...listing.querySelectorAll("th")];
  const more = listing.querySelector(".more"), rows = [...body.rows];
  let limit = Number(listing.dataset.page), wanted = () => true;

  const show = () => {
    let matched = 0;
    for (const row of rows) {
      row.hidden = !wanted(row);
      row.classList.toggle("later", !row.hidden && ++matched > limit);
    }
    more.hidden = matched <= limit;
    more.textContent = `Show more rows (${limit} of ${matched} so far)`;
    return matched;
  };

  const sortBy = (heading) => {
    const numeric = heading.classList.contains("number");
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const keys = new Map(rows.map((row) => {
      const cell = row.cells[heading.cellIndex];
      return [row, cell.textContent === "—" ? null : numeric ? Number(cell.dataset.value) : cell.textContent];
    }));
    rows.sort((first, second) => {
      const a = keys.get(first), b = keys.get(second);
      if (a === null || b === null) return (a === null) - (b === null); // missing values go last, either way
      return sign * (numeric ? a - b : collator.compare(a, b));
    });
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    body.replaceChildren();
    for (const row of rows) body.append(row);
    show();
  };

  for (const heading of headings) heading.addEventListener("click", () => sortBy(heading));
  more.addEventListener("click", () => { limit *= 3; show(); });
  show();
  return (test) => { wanted = test; return show(); };
}

const enlivenAll = (root) => new Map([...root.querySelectorAll("[data-page]")].map((one) => [one.id, enliven(one)]));
const filters = enlivenAll(document);

addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  for (const one of closed) one.open = true;
  addEventListener("afterprint", () => { for (const one of closed) one.open = false; }, { once: true });
});
