// The table of cells.

/**
 * A column sorts by its key, which is undefined for a cell that has no value.
 * @typedef {{name: string, title: string, unit?: string, numeric?: boolean,
 *   key: (cell: Cell) => number | string | undefined, show: (cell: Cell) => Child | Child[]}} Column
 * @typedef {{cell: Cell, row: HTMLElement}} Row
 */

const collator = new Intl.Collator('en-GB', { numeric: true });

/** @type {Column} */
const nameColumn = { name: 'name', title: 'Cell', key: (cell) => cell.name, show: (cell) => cell.name };

/** @type {Column} */
const sloColumn = {
  name: 'slo',
  title: 'SLO',
  key: (cell) => cell.slo && Number(!cell.slo.met),
  show: (cell) => (cell.slo ? badge(metOrMissed(cell.slo)) : '–'),
};

/** @type {Column} */
const verdictColumn = {
  name: 'verdict',
  title: 'Verdict',
  key: (cell) => ['valid', 'suspect', 'invalid'].indexOf(cell.verdict),
  show: verdictBadge,
};

/** @type {Column} */
const runColumn = {
  name: 'run',
  title: 'Run',
  key: (cell) => cell.from_run,
  show: (cell) => cell.from_run ?? 'latest',
};

/** @returns {Column[]} */
function tableColumns() {
  const columns = page.varying.length ? page.varying.map(paramColumn) : [nameColumn];
  if (page.cells.some((cell) => cell.slo)) columns.push(sloColumn);
  columns.push(verdictColumn);
  if (page.cells.some((cell) => cell.from_run)) columns.push(runColumn);
  columns.push(...page.figures.filter((f) => f.column && addsInformation(f)).map(figureColumn));
  return columns;
}

/** Sorts as numbers if every value is one. @param {string} name @param {number} i its index @returns {Column} */
function paramColumn(name, i) {
  const text = (/** @type {Cell} */ cell) => cell.params?.[i] ?? '';
  const amount = (/** @type {Cell} */ cell) => Number(text(cell).replace(/^inf$/, 'Infinity'));
  const allNumbers = page.cells.every((cell) => !Number.isNaN(amount(cell)));
  return {
    name: `param.${name}`,
    title: name,
    key(cell) {
      if (!text(cell)) return undefined;
      return allNumbers ? amount(cell) : text(cell);
    },
    show: (cell) => text(cell) || '–',
  };
}

/** @param {Figure} f @returns {Column} */
function figureColumn(f) {
  return {
    name: f.name,
    title: (f.short ?? f.title) + (f.name.startsWith(sloPrefix) ? ' (SLO)' : ''),
    unit: f.unit,
    numeric: true,
    key: (cell) => cell.values[f.name],
    show: (cell) => valueText(cell, f),
  };
}

/** Reports whether a figure's column would be more than zeros, or another column over again. @param {Figure} figure */
function addsInformation({ name }) {
  const twin = name.startsWith(sloPrefix) ? figures[name.slice(sloPrefix.length)] : undefined;
  if (twin?.column) return page.cells.some(({ values }) => name in values && values[name] !== values[twin.name]);
  return page.cells.some(({ values }) => values[name]);
}

/** Builds the table once, and returns the function that orders and filters it. */
function buildTable() {
  if (!page.cells.length) return () => {};
  const columns = tableColumns();
  const rows = page.cells.map((cell) => ({ cell, row: tableRow(cell, columns) }));
  const heads = columns.map(columnHead);
  const body = el('tbody');
  const table = el('table', {}, el('thead', {}, el('tr', {}, heads)), body);
  const filter = filterBox();
  const found = el('span.note', { role: 'status' });
  let ordered = rows;
  const save = () => saveCSV(`cells ${page.title}`, tableRows(ordered.map(({ cell }) => cell), columns));
  fill(byId('cells'),
    el('div.heading', {},
      el('h2', {}, 'Cells'),
      el('span.chooser', {}, found, filter, el('span.save', {}, saveButton('CSV', 'the cells', save)))),
    el('div.scroll', { tabIndex: 0, role: 'region', ariaLabel: 'Cells' }, table),
    note(
      'Select a heading to sort, or a row for its detail. A wide table scrolls sideways.',
      page.cells.some((c) => c.estimated) && '~ marks a figure that rests on estimated token counts.'));

  return () => {
    const descending = chosen('sort').startsWith('-');
    const by = columns.find(({ name }) => name === chosen('sort').replace(/^-/, ''));
    const direction = descending ? 'descending' : 'ascending';
    heads.forEach((head, i) => {
      head.ariaSort = columns[i] === by ? direction : null;
    });
    const wanted = filteredCells(chosen('filter'));
    ordered = rows.filter(({ cell }) => wanted.has(cell));
    filter.value = chosen('filter');
    fill(found, filter.value && `${ordered.length} of ${rows.length}`);
    if (by) ordered.sort((a, b) => compareKeys(by.key(a.cell), by.key(b.cell), descending ? -1 : 1));
    fill(body, ordered.map(({ row }) => row));
  };
}

/** Returns the table's figures unrounded. @param {Cell[]} cells @param {Column[]} columns @returns {Rows} */
function tableRows(cells, columns) {
  function entry(/** @type {Cell} */ cell, /** @type {Column} */ column) {
    if (column.numeric) return column.key(cell);
    return el('span', {}, column.show(cell)).textContent?.replace(/^–$/, '');
  }
  const heads = columns.map(({ title, unit }) => (unit ? `${title} (${unit})` : title));
  return [heads, ...cells.map((cell) => columns.map((column) => entry(cell, column)))];
}

/** Gives a row's speed and latency, for a screen too narrow to show their columns. @param {Cell} cell */
function glance(cell) {
  const names = sweptFigures.slice(0, 2).flatMap((list) => list.find((name) => name in cell.values) ?? []);
  return names.map((name) => {
    const { short, title, unit } = figures[name];
    const value = `${valueText(cell, figures[name])} ${unit}`;
    return el('small.glance', {}, unit === 'ms' ? `${short ?? title} ${value}` : value);
  });
}

/** @param {Column} column */
function columnHead({ name, title, unit, numeric }) {
  const onclick = () => choose('sort', chosen('sort') === name ? `-${name}` : name);
  return el(`th.${numeric ? 'number' : ''}`, { scope: 'col' },
    el('button', { id: `sort-${name}`, onclick }, el('span', {}, title), el('small', {}, unit ?? '\u00a0')));
}

/** @param {Cell} cell @param {Column[]} columns */
function tableRow(cell, [first, ...rest]) {
  const link = cellLink(cell, String(first.show(cell)));
  link.ariaLabel = cell.name;
  const row = el(`tr.${cell.best ? 'best' : ''}.${cell.verdict === 'invalid' ? 'void' : ''}`, {},
    el('th', { scope: 'row' }, link, cell.best && badge('best'), glance(cell)),
    rest.map((column) => el(`td.${column.numeric ? 'number' : ''}`, {}, column.show(cell))));
  row.dataset.key = cell.key;
  row.onclick = (event) => {
    const onLink = event.target instanceof HTMLAnchorElement;
    // A drag that selects text also ends in a click, which should not open the cell.
    if (!onLink && getSelection()?.isCollapsed) choose('cell', cell.key);
  };
  return row;
}

/**
 * Puts what is missing last in either direction, since an unknown price is not the lowest.
 * @param {any} a @param {any} b @param {number} sign
 */
function compareKeys(a, b, sign) {
  if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined);
  // Subtracting would give NaN for two infinite rates.
  if (typeof a === 'number') return sign * (Number(a > b) - Number(a < b));
  return sign * collator.compare(a, b);
}
