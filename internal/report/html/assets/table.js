// The table of cells.

/** @typedef {{name: string, title: string, unit?: string, numeric?: boolean, key: (cell: Cell) => number | string | undefined, show: (cell: Cell) => Child | Child[]}} Column */

const collator = new Intl.Collator('en-GB', { numeric: true });

/** @returns {Column[]} */
function tableColumns() {
  /** @type {Column[]} */
  const columns = page.varying.map((name, i) => {
    const text = (/** @type {Cell} */ cell) => cell.params?.[i] ?? '';
    const amount = (/** @type {Cell} */ cell) => Number(text(cell).replace(/^inf$/, 'Infinity'));
    const numeric = page.cells.every((cell) => !Number.isNaN(amount(cell)));
    return { name: `param.${name}`, title: name, key: (cell) => (!text(cell) ? undefined : numeric ? amount(cell) : text(cell)), show: (cell) => text(cell) || '–' };
  });
  if (!columns.length) columns.push({ name: 'name', title: 'Cell', key: (cell) => cell.name, show: (cell) => cell.name });
  if (page.cells.some((cell) => cell.slo)) {
    columns.push({ name: 'slo', title: 'SLO', key: (cell) => cell.slo && +!cell.slo.met, show: (cell) => (cell.slo ? badge(cell.slo.met ? 'met' : 'missed') : '–') });
  }
  columns.push({ name: 'verdict', title: 'Verdict', key: (cell) => ['valid', 'suspect', 'invalid'].indexOf(cell.verdict), show: (cell) => badge(cell.verdict || 'not run') });
  for (const f of page.figures.filter((f) => f.column && tellsMore(f))) {
    const title = (f.short ?? f.title) + (f.name.startsWith('slo_') ? ' (SLO)' : '');
    columns.push({ ...f, title, numeric: true, key: (cell) => cell.values[f.name], show: (cell) => valueText(cell, f) });
  }
  return columns;
}

/** Whether a figure's column would be more than zeros, or another column over again. @param {Figure} figure */
function tellsMore({ name }) {
  if (name === 'usd_per_thousand_requests') return page.cells.some(({ values }) => name in values && !('usd_per_million_output_tokens' in values));
  const twin = name.replace(/^slo_/, '');
  if (twin !== name && figures[twin]?.column) return page.cells.some(({ values }) => name in values && values[name] !== values[twin]);
  return page.cells.some(({ values }) => values[name]);
}

/** Builds the table once, and returns the function that orders it. */
function buildTable() {
  if (!page.cells.length) return () => {};
  const columns = tableColumns();
  const rows = page.cells.map((cell) => {
    const row = el(`tr.${cell.best ? 'best' : ''}.${cell.verdict === 'invalid' ? 'void' : ''}`, {}, columns.map((column, i) => (i
      ? el(`td.${column.numeric ? 'number' : ''}`, {}, column.show(cell))
      : el('th', { scope: 'row' }, Object.assign(cellLink(cell, String(column.show(cell))), { ariaLabel: cell.name }), cell.best && badge('best')))));
    row.dataset.key = cell.key;
    // A drag selects text, and is no wish to open the cell.
    row.onclick = (event) => { if (!(event.target instanceof HTMLAnchorElement) && getSelection()?.isCollapsed) choose('cell', cell.key); };
    return { cell, row, text: [cell.name, ...page.varying.map((name, i) => `${name}=${cell.params?.[i]}`), cell.verdict, cell.slo && (cell.slo.met ? 'met' : 'missed')].join(' ').toLowerCase() };
  });
  const heads = columns.map(({ name, title, unit, numeric }) => el(`th.${numeric ? 'number' : ''}`, { scope: 'col' },
    el('button', { id: `sort-${name}`, onclick: () => choose('sort', chosen('sort') === name ? `-${name}` : name) }, el('span', {}, title), el('small', {}, unit ?? '\u00a0'))));
  const body = el('tbody'), shown = el('span.note', { role: 'status' });
  const filter = /** @type {HTMLInputElement} */ (el('input', { type: 'search', placeholder: 'Filter', ariaLabel: 'Filter the cells' }));
  filter.oninput = () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    for (const { row, text } of rows) row.hidden = !words.every((word) => text.includes(word));
    fill(shown, filter.value && `${rows.filter(({ row }) => !row.hidden).length} of ${rows.length}`);
  };
  fill(byId('cells'),
    el('div.heading', {}, el('h2', {}, 'Cells'), rows.length > 15 && el('span.chooser', {}, shown, filter)),
    el('div.scroll', { tabIndex: 0, role: 'region', ariaLabel: 'Cells' }, el('table', {}, el('thead', {}, el('tr', {}, heads)), body)),
    note('Select a heading to sort, or a row for its detail. A wide table scrolls sideways.', page.cells.some((c) => c.estimated) && '~ marks a figure that rests on estimated token counts.'));

  return () => {
    const sort = chosen('sort'), sign = sort.startsWith('-') ? -1 : 1;
    const by = columns.find(({ name }) => name === sort.replace(/^-/, ''));
    heads.forEach((head, i) => { head.ariaSort = columns[i] !== by ? null : sign > 0 ? 'ascending' : 'descending'; });
    const ordered = by ? [...rows].sort((a, b) => compareKeys(by.key(a.cell), by.key(b.cell), sign)) : rows;
    fill(body, ordered.map(({ row }) => row));
  };
}

/** What is missing comes last either way: an unknown price is not the lowest. @param {any} a @param {any} b @param {number} sign */
function compareKeys(a, b, sign) {
  if (a === undefined || b === undefined) return +(a === undefined) - +(b === undefined);
  return sign * (typeof a === 'number' ? +(a > b) - +(a < b) : collator.compare(a, b));
}
