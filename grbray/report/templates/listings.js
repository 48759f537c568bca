const collator = new Intl.Collator(undefined, { numeric: true });

for (const listing of document.querySelectorAll(".listing")) {
  const body = listing.querySelector("tbody"), headings = [...listing.querySelectorAll("th")];
  const [filter, count, more] = ["input", "output", ".more"].map((name) => listing.querySelector(name));
  const rows = [...body.rows], page = Number(listing.dataset.page), texts = new Map();
  let limit = page;

  const textOf = (row) => {
    if (!texts.has(row)) texts.set(row, [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase());
    return texts.get(row);
  };

  const show = () => {
    const words = filter?.value.toLowerCase().match(/\S+/g) ?? [];
    let matched = 0;
    for (const row of rows) {
      row.hidden = !words.every((word) => textOf(row).includes(word)) || ++matched > limit;
    }
    more.hidden = matched <= limit;
    if (count) count.value = `${Math.min(matched, limit)} of ${matched} shown`;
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
  filter?.addEventListener("input", show);
  more.addEventListener("click", () => { limit *= 3; show(); });
  show();
}
