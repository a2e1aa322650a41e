// Every table of the page. One that would not fit becomes a card for each row, so no column is ever hidden.
const FILTERED = new Set(
  "model other_model difficulty subject limit budget factor n cap correct source_correct overridden undecided".split(" "),
);
const FEW_ROWS = 12;
const FIRST_ROWS = 25;
const MORE_ROWS = 100;
const EVERY = "any";

const numberIn = (cell) => (cell === "" ? null : parseFloat(cell.replace("−", "-").replaceAll(",", "")));
const headingOf = ({ label, unit }) => (unit ? `${label} (${unit})` : label);
const naturally = new Intl.Collator("en", { numeric: true }).compare;

function sortedRows(rows, column, descending) {
  const values = column.values ?? (column.numeric ? column.cells.map(numberIn) : column.cells);
  const compare = column.numeric ? (a, b) => a - b : naturally;
  const known = rows.filter((row) => values[row] != null);
  known.sort((a, b) => (descending ? -1 : 1) * compare(values[a], values[b]));
  return [...known, ...rows.filter((row) => values[row] == null)];
}

function Cell({ column, row, href, first }) {
  const [text, range] = [column.cells[row], column.ranges?.[row]];
  const linked = href && text && (column.unit || /^problem(s|_id)$/.test(column.name));
  const figure = linked ? html`<a href=${href} tabindex=${first ? null : -1}>${text}</a>` : text;
  const share = column.shaded && text ? `--share: ${column.values[row]}` : null;
  return html`<td class=${column.numeric ? "number" : `text ${column.name}`} data-label=${headingOf(column)}>
    ${column.render?.(row) ?? (share ? html`<span class="shade" style=${share}>${text}</span>` : figure)}
    ${range && html`<small>${range}</small>`}
  </td>`;
}

// All are measured before any is changed, so that the page is laid out once.
function fitTables() {
  const boxes = [...document.querySelectorAll(".table")];
  for (const box of boxes) delete box.dataset.cards;
  for (const box of boxes.filter((each) => each.firstChild.offsetWidth > each.clientWidth + 1)) box.dataset.cards = "";
}

// With an `id`, the table can be sorted and grows on demand, and keeps that in the address.
function Table({ view, label, id, rows = view.places.map((_, row) => row), columns = view.columns, marked }) {
  const { params } = here();
  const [, minus, sorted] = (params[`${id}.sort`] ?? "").match(/(-?)(.*)/s);
  const by = id && view.columns.find((column) => column.name === sorted);
  const limit = id ? Number(params[`${id}.rows`]) || FIRST_ROWS : Infinity;
  const visible = (by ? sortedRows(rows, by, minus) : rows).slice(0, limit);
  const heading = (column) => {
    const order = column === by ? (minus ? "descending" : "ascending") : null;
    const next = (order ? !minus : column.numeric) ? `-${column.name}` : column.name;
    const words = html`${column.group && html`<small>${column.group}</small>`}${column.short ?? headingOf(column)}`;
    return html`<th key=${column.name} scope="col" class=${column.numeric ? "number" : null} aria-sort=${order}>
      ${id ? html`<button onClick=${() => change({ [`${id}.sort`]: next })}>${words}</button>` : words}
    </th>`;
  };
  const first = columns.find((column) => column.name === "problem_id") ?? columns.find((column) => column.unit);
  const line = (row) => {
    const href = view.places[row] && !isAlone() && addressOf(view.places[row]);
    return html`<tr key=${row} class=${row === marked ? "marked" : null}>
      ${columns.map((column) => html`<${Cell} ...${{ column, row, href }} first=${!first || column === first} />`)}
    </tr>`;
  };
  return html`<div class=${id ? "table sortable" : "table"}>
      <table aria-label=${label}>
        <thead><tr>${columns.map(heading)}</tr></thead>
        <tbody>${visible.map(line)}</tbody>
      </table>
    </div>
    ${rows.length > visible.length &&
    html`<p class="more">
      <span class="quiet">${count(visible.length)} of ${counted(rows.length, "row")}</span>
      <button onClick=${() => change({ [`${id}.rows`]: limit + MORE_ROWS }, "more")}>Show more</button>
    </p>`}`;
}

// A result table with its filters, its download and what its columns mean.
function ResultTable({ name, id = name, overallFirst = true }) {
  const table = report.tables[name];
  const view = table.view ?? needData(name);
  const waiting = waitingFor(view);
  if (waiting) return waiting;
  const { params } = here();
  const all = view.places.map((_, row) => row);
  const isFixed = (column) => all.length > 1 && !column.unit && column.cells.every((cell) => cell === column.cells[0]);
  const fixed = view.columns.filter(isFixed);
  const columns = view.columns.filter((column) => !fixed.includes(column));
  const filters = (all.length > FEW_ROWS ? columns : [])
    .filter((column) => FILTERED.has(column.name))
    .map((column) => {
      const options = distinct(column.cells).filter(Boolean);
      const usual = overallFirst && column.name === "difficulty" ? "all" : EVERY;
      const asked = params[`${id}.${column.name}`] ?? usual;
      return { column, options, value: options.includes(asked) ? asked : EVERY };
    });
  const searchable = all.length > FEW_ROWS && columns.some((column) => column.name === "problem_id");
  const words = searchable && params[`${id}.find`]?.trim().toLowerCase();
  const rows = all.filter(
    (row) =>
      filters.every(({ column, value }) => value === EVERY || column.cells[row] === value) &&
      (!words || columns.some((column) => !column.numeric && column.cells[row].toLowerCase().includes(words))),
  );
  const varying = columns.filter((column) => !filters.some((each) => each.column === column && each.value !== EVERY));
  const constants = fixed.filter(({ cells }) => cells[0]).map(({ label, cells }) => `${label.toLowerCase()}: ${cells[0]}`);
  const meaningOf = (column) =>
    (/model$/.test(column.name) ? "A model and its mode" : table.meanings[column.name]?.replaceAll("`", "")) +
    (column.ranges ? ". Below it is its 95% range" : "");
  return html`<div class="controls">
      ${searchable &&
      html`<${Search} label="Find" value=${params[`${id}.find`]}
        onChange=${(text) => change({ [`${id}.find`]: text }, id)} />`}
      ${filters.map(
        ({ column, options, value }) => html`<${Menu} key=${column.name} label=${column.label} value=${value}
          options=${[EVERY, ...options].map((each) => [each, each])}
          onChange=${(each) => change({ [`${id}.${column.name}`]: each })} />`,
      )}
    </div>
    ${constants.length > 0 && html`<p class="quiet">In every row, ${constants.join("; ")}.</p>`}
    ${rows.length
      ? html`<${Table} ...${{ view, id, rows }} columns=${varying} label=${table.description} />`
      : html`<p class="notice" role="status">No row matches.</p>`}
    ${table.height > all.length &&
    html`<p class="quiet">The page has the first ${counted(all.length, "row")}, and the CSV file all.</p>`}
    <p><${Download} path=${`tables/${name}.csv`}>${name}.csv${view.columns.some(({ unit }) => unit) && " (fractions, not percent)"}<//></p>
    <div class="meanings">
      <${Facts} pairs=${columns.filter(({ name }) => table.meanings[name]).map((each) => [each.label, meaningOf(each)])} />
    </div>`;
}

// The same, folded away until it is asked for.
function FoldedTable({ name, id = name, overallFirst }) {
  const open = id in here().params;
  return html`<div class=${open ? "folded open" : "folded"}>
    <button class="unfold" aria-expanded=${String(open)} onClick=${() => change({ [id]: open ? null : "open" })}>
      <b>Table: ${name.replaceAll("_", " ")}</b> <span>${report.tables[name].description.replaceAll("`", "")}</span>
    </button>
    ${open && html`<${ResultTable} ...${{ name, id, overallFirst }} />`}
  </div>`;
}
