// Takes charts and tables out of the page, as PNG and CSV.

/** @typedef {Array<Array<string | number | null | undefined>>} Rows the first is the heads */

/** What each chart last drew, by its id. @type {Map<string, {config: Config, rows: () => Rows}>} */
const saveable = new Map();

/** @param {string} name @param {string} extension @param {string} address */
function download(name, extension, address) {
  const stem = name.toLowerCase().replace(/[^a-z0-9]+/g, '-').replace(/^-|-$/g, '').slice(0, 80);
  el('a', { download: `${stem || 'inferbench'}.${extension}`, href: address }).click();
}

/** Keeps a spreadsheet from running text as a formula. @param {Rows[0][0]} value */
function csvField(value) {
  let text = String(value ?? '');
  if (/^\s*[=+\-@]/.test(text) && Number.isNaN(Number(text))) text = `'${text}`;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** @param {string} name @param {Rows} rows */
function saveCSV(name, rows) {
  const text = rows.map((row) => `${row.map(csvField).join(',')}\r\n`).join('');
  // Without the byte order mark, Excel would not read it as UTF-8.
  download(name, 'csv', URL.createObjectURL(new Blob(['\ufeff', text], { type: 'text/csv' })));
}

/** Returns the points of a chart's named or only series. @param {Config} config @returns {Rows} */
function pointRows({ data, options: { scales } }) {
  const series = data.datasets.filter((set) => set.label || data.datasets.length === 1);
  const points = series.flatMap((set) => set.data.map(
    (/** @type {any} */ p) => [set.label, p.cell?.name ?? p.name, p.x, p.y]));
  const rows = [['Series', 'Name', scales.x.title.text, scales.y.title.text], ...points];
  return rows.map((row) => row.filter((_, i) => i > 1 || points.some((point) => point[i])));
}

/** Returns a table as it is shown, with its numbers plain. @param {HTMLTableElement} table @returns {Rows} */
function shownRows(table) {
  function plain(/** @type {HTMLElement} */ entry) {
    const text = entry.textContent?.replace(/^[–-]$/, '') ?? '';
    return /^[+-]?[\d,.]+$/.test(text) ? text.replaceAll(',', '') : text;
  }
  return [...table.rows].map((row) => [...row.cells].map(plain));
}

/** Returns the title of what an element shows, and then what that is about. @param {Element} element */
function titlesOf(element) {
  const heading = element.closest('.card')?.querySelector('h3') ?? element.closest('section')?.querySelector('h2');
  const subject = /** @type {?HTMLElement} */ (element.closest('[data-subject]'))?.dataset.subject;
  return [heading?.textContent ?? page.title, subject || page.title];
}

/** Draws a chart again at the size of a slide, dark on white whatever the page's colours. @param {string} id */
function picture(id) {
  const [title, subject] = titlesOf(byId(id));
  drawAs('light');
  const { config } = /** @type {{config: Config}} */ (saveable.get(id));
  const white = {
    id: 'white',
    beforeDraw(/** @type {any} */ { ctx, width, height }) {
      ctx.save();
      ctx.fillStyle = '#ffffff';
      ctx.fillRect(0, 0, width, height);
      ctx.restore();
    },
  };
  const mark = page.simulated ? 'SIMULATED · ' : '';
  const plugins = {
    ...config.options.plugins,
    title: { display: true, text: title, align: 'start', color: colour('text'), font: { size: 20 } },
    subtitle: { display: true, text: clip(mark + subject, 130), align: 'start', padding: { bottom: 18 } },
  };
  const canvas = /** @type {HTMLCanvasElement} */ (el('canvas', { width: 960, height: 540 }));
  const drawn = new Chart(canvas, {
    ...config,
    plugins: [white, ...config.plugins ?? []],
    options: { ...config.options, responsive: false, devicePixelRatio: 2, layout: { padding: 20 }, plugins },
  });
  const address = canvas.toDataURL('image/png');
  drawn.destroy();
  drawAs('');
  return address;
}

/** @param {string} format @param {string} what @param {() => void} onclick */
const saveButton = (format, what, onclick) => el('button', { ariaLabel: `Save ${what} as ${format}`, onclick }, format);

/** Puts buttons under each chart and small table that has none yet. */
function addSaveButtons() {
  for (const element of document.querySelectorAll(':is(.chart canvas, .costs, table.small):not([data-saves])')) {
    element.setAttribute('data-saves', '');
    const [title, subject] = titlesOf(element);
    const name = `${title} ${subject}`;
    const rows = saveable.get(element.id)?.rows;
    const table = /** @type {HTMLTableElement} */ (element);
    (element.closest('.chart, .sideways') ?? element).after(el('div.save', {},
      saveButton('CSV', title, () => saveCSV(name, rows ? rows() : shownRows(table))),
      rows && saveButton('PNG', title, () => download(name, 'png', picture(element.id)))));
  }
}
