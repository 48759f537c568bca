const box = document.getElementById("filter"), statuses = [...document.querySelectorAll(".statuses button")];
const dialog = document.querySelector("dialog"), texts = new Map();

function textOf(row) {
  if (!texts.has(row)) texts.set(row, [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase());
  return texts.get(row);
}

const chosenStatuses = () => statuses.filter((one) => one.ariaPressed === "true").map((one) => one.value);

function filter() {
  const words = box.value.toLowerCase().match(/\S+/g) ?? [], chosen = chosenStatuses();
  const hasWords = (row) => words.every((word) => textOf(row).includes(word));
  const found = filters.get("all-triggers")((row) => hasWords(row) && (!chosen.length || chosen.includes(row.dataset.status)));
  const aside = filters.get("all-set-aside")?.(hasWords), terms = [...chosen, ...words].join(", ");
  const total = document.querySelector("#all-triggers tbody").rows.length;
  document.getElementById("matches").value = terms && `${found} of ${total} triggers${aside ? ` and ${aside} set aside` : ""} match ${terms}`;
}

// The filter is kept in the history, since a browser would refill the box without telling the page.
function remember() {
  history.replaceState({ text: box.value, chosen: chosenStatuses() }, "");
}

function recall() {
  if (!history.state) return remember();
  box.value = history.state.text;
  for (const one of statuses) one.ariaPressed = history.state.chosen.includes(one.value);
  filter();
}

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const packedRow = (hash) => /^#row\d+$/.test(hash) && !document.querySelector(hash) ? Number(hash.slice(4)) : null;

async function openRow(row) {
  if (row === null) return dialog.close();
  const batch = [...document.querySelectorAll("template")].find((one) => row <= one.dataset.last);
  if (!batch) return;
  dialog.lastChild.innerHTML = (await unpack(batch.content.textContent))[row];
  enlivenAll(dialog);
  dialog.showModal();
  dialog.scrollTop = 0;
}

async function copy(button) {
  const [circular, outcome] = ["pre", "output"].map((name) => button.parentNode.querySelector(name));
  try {
    await navigator.clipboard.writeText(circular.textContent);
    outcome.value = "Copied.";
  } catch { // A page served over plain HTTP has no clipboard.
    getSelection().selectAllChildren(circular);
    outcome.value = "Selected: press Ctrl+C or ⌘C.";
  }
}

box.addEventListener("input", () => { filter(); remember(); });
for (const one of statuses) {
  one.addEventListener("click", () => { one.ariaPressed = one.ariaPressed !== "true"; filter(); remember(); });
}
document.addEventListener("click", (event) => {
  const row = packedRow(event.target.closest("a")?.getAttribute("href"));
  if (row !== null && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    openRow(row);
  }
  if (event.target.matches(".copy")) copy(event.target);
});
for (const name of ["pageshow", "hashchange"]) {
  addEventListener(name, () => { recall(); openRow(packedRow(location.hash)); });
}
