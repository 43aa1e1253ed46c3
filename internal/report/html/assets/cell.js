// One cell's detail, which is drawn only when it is opened.

const dialog = /** @type {HTMLDialogElement} */ (byId('cell'));
dialog.onclose = () => { if (!dialog.open && chosen('cell')) choose('cell', ''); };
dialog.onclick = (event) => { if (event.target === dialog) dialog.close(); };

function drawCell() {
  const cell = page.cells.find(({ key }) => key === chosen('cell'));
  if (!cell) {
    dialog.close();
    fill(dialog);
    return;
  }
  const others = page.figures.filter((f) => f.unit !== 'ms' && f.name in cell.values)
    .map((f) => /** @type {Fact} */ ([f.title === 'Requests' ? 'Throughput' : f.title, `${valueText(cell, f)} ${f.unit}`]));
  fill(dialog, el('div.sheet', {},
    el('div.heading', {},
      el('h2', { id: 'cell-name' }, cell.name, badge(cell.verdict || 'not run'), cell.best && badge('best')),
      el('button.plain', { id: 'close', autofocus: true, onclick: () => dialog.close() }, 'Close')),
    page.simulated && el('p.simulated', {}, el('strong', {}, 'Simulated. '), page.simulated),
    (cell.warnings ?? []).map((w) => el('p.warning', {}, badge(w.verdict === 'valid' ? 'note' : w.verdict), el('code', {}, w.code), `: ${w.message}`, el('small', {}, w.fix))),
    (cell.unread ?? []).map((text) => el('p.warning', {}, text)),
    el('div.pair', {}, card('Figures', factList([...others, ...cell.facts])), el('div.stack', {}, latencyCard(cell), sloCard(cell))),
    cell.errors && card('Errors', smallTable(['Kind', 'Requests', 'First message'], cell.errors.map((e) => [e.kind, exact(e.count), el('code', {}, e.message)]), 'prose')),
    distributions(cell),
    timeline(cell),
    !cell.detail && !cell.unread && note('This cell has no detail.json, so it has no distributions and no timeline.'),
    cell.command && commandBlock(cell.command)));
  if (!dialog.open) dialog.showModal();
}

/** @param {string[]} heads @param {Child[][]} rows @param {string} kind */
function smallTable(heads, rows, kind = '') {
  return el(`table.small.${kind}`, {},
    el('thead', {}, el('tr', {}, heads.map((text) => el('th', { scope: 'col' }, text)))),
    el('tbody', {}, rows.map(([first, ...rest]) => el('tr', {}, el('th', { scope: 'row' }, first), rest.map((entry) => el('td', {}, entry))))));
}

/** @param {Cell} cell */
function latencyCard(cell) {
  const stats = page.statistics;
  const rows = page.latencies.filter(([name]) => stats.some((stat) => `${name}_${stat}` in cell.values))
    .map(([name, title]) => [title, ...stats.map((stat) => (figures[`${name}_${stat}`] ? valueText(cell, figures[`${name}_${stat}`]) : '–'))]);
  return rows.length > 0 && card('Latency', smallTable(['ms', ...stats], rows));
}

/** @param {Cell} cell */
function sloCard(cell) {
  if (!cell.slo) return null;
  const limits = cell.slo.limits ?? [];
  const rows = limits.map((l) => {
    const [scale, unit] = l.name === 'error_rate' ? [100, '%'] : [1, ' ms'];
    return [l.name, exact(scale * l.limit) + unit, l.value === null ? '–' : number(scale * l.value) + unit, badge(l.met ? 'met' : 'missed')];
  });
  return card('SLO', smallTable(['Limit', 'At most', 'Measured', 'Outcome'], rows),
    'e2e_from_due_p50' in cell.values && note('In an open loop, TTFT and end-to-end limits are judged from the due time.'),
    !cell.slo.met && limits.every((l) => l.met) && note('The SLO is missed all the same: the queue kept growing, or some load was never sent.'));
}

/** @param {string} id @param {string} title @param {{x: number, y: ?number}[]} data @param {any} x @param {any} y @param {any[]} plugins */
function lineCard(id, title, data, x, y, plugins = []) {
  const label = (/** @type {any} */ { raw }) => [`${y.title.text}: ${number(raw.y)}`, `${x.title.text}: ${number(raw.x)}`];
  // A value between two gaps has no line to show it.
  const pointRadius = data.map((_, i) => (data.length < 20 || (data[i - 1]?.y ?? data[i + 1]?.y ?? null) === null ? 2 : 0));
  return card(title, chart(id, `${title}: ${y.title.text} against ${x.title.text}`, {
    type: 'scatter', data: { datasets: [{ ...look(0), data, showLine: true, pointRadius }] }, plugins,
    options: {
      scales: { x, y }, interaction: { mode: 'nearest', axis: 'x', intersect: false },
      plugins: { legend: { display: false }, tooltip: { displayColors: false, callbacks: { label } } },
    },
  }));
}

/** @param {Cell} cell */
function distributions({ detail }) {
  const cards = page.latencies.map(([name, title]) => {
    const values = detail?.latency_ms?.[name];
    return values && lineCard(`chart-${name}`, title, values.map((y, i) => ({ x: detail.percentiles[i], y })),
      axis('Percentile (%)', { max: 100 }), latencyAxis(title, 'ms', values));
  }).filter(Boolean);
  return cards.length > 0 && el('section', {}, el('h2', {}, 'Latency distributions'), el('div.grid.even', {}, cards));
}

/** @param {Cell} cell */
function timeline(cell) {
  const lines = cell.detail?.timelines ?? [], telemetry = cell.telemetry ?? [];
  const repeats = Math.max(lines.length, telemetry.length);
  if (!repeats) return null;
  const options = Array.from({ length: repeats }, (_, i) => /** @type {Fact} */ ([`${i + 1}`, `${i + 1}`]));
  const repeat = Math.max(0, options.findIndex(([value]) => value === chosen('repeat')));
  const line = lines[repeat], readings = telemetry[repeat], times = readings?.at_s ?? [];
  const end = Math.max(line ? line.step_s * line.in_flight.length : 0, ...times);
  const warmup = line?.measured_s > end / 200 ? [{ at: line.measured_s, text: '' }] : [];
  /** @type {HTMLElement[]} */
  const cards = [];
  const add = (/** @type {string} */ title, /** @type {string} */ unit, /** @type {{x: number, y: ?number}[]} */ data) => cards.push(
    lineCard(`chart-timeline-${cards.length}`, title, data, axis('Time (s)', { max: end }), axis(unit), [rules('x', warmup, colour('muted'))]));
  if (line) {
    /** @type {[string, string, Array<?number>][]} */
    const curves = [
      ['In flight', 'requests', line.in_flight], ['Throughput', 'req/s', line.requests_per_s], ['Output', 'tok/s', line.output_tokens_per_s],
      [cell.detail?.latency_ms?.ttft ? 'Mean wait for first output' : 'Mean wait for a reply', 'ms', line.wait_ms], ['Failures', 'req/s', line.failures_per_s],
    ];
    for (const [title, unit, values] of curves) {
      if (values?.some(Boolean)) add(title, unit, values.map((y, i) => ({ x: (i + 0.5) * line.step_s, y })));
    }
  }
  for (const { title, unit, values } of readings?.curves ?? []) add(title, unit, values.map((y, i) => ({ x: times[i], y })));
  return el('section', {},
    el('div.heading', {}, el('h2', {}, 'Timeline'), repeats > 1 && chooser('Repeat', 'repeat', options, `${repeat + 1}`)),
    el('div.grid', {}, cards),
    note(warmup.length && 'The warm-up ends at the dashed line.', readings?.merged > 1 && `Each point of telemetry is the mean of ${readings.merged} samples.`,
      readings?.curves && "A server's counters run from its start."));
}

/** @param {string} command */
function commandBlock(command) {
  const text = el('pre', { id: 'command' }, command), button = el('button.plain', {}, 'Copy');
  button.onclick = () => {
    // Where the clipboard is closed to the page, the text is at least selected.
    getSelection()?.selectAllChildren(text);
    navigator.clipboard?.writeText(command).then(() => fill(button, 'Copied'), () => {});
  };
  return el('section', {}, el('div.heading', {}, el('h2', {}, 'Measure it again'), button), text);
}
