// One cell's detail, which is drawn only when it is opened.

/** @typedef {{x: number, y: ?number}} Point */
/** @typedef {{title: string, unit: string, data: Point[]}} TimeSeries */

const dialog = /** @type {HTMLDialogElement} */ (byId('cell'));
dialog.onclose = () => {
  if (!dialog.open && chosen('cell')) choose('cell', '');
};
// A click reaches the dialog itself only on its backdrop.
dialog.onclick = (event) => {
  if (event.target === dialog) dialog.close();
};

function drawCell() {
  const cell = page.cells.find(({ key }) => key === chosen('cell'));
  if (!cell) {
    dialog.close();
    fill(dialog);
    return;
  }
  const lacksDetail = !cell.detail && !cell.unread;
  const scrolled = dialog.open && dialog.dataset.subject === cell.name ? dialog.scrollTop : 0;
  dialog.dataset.subject = cell.name;
  fill(dialog, el('div.sheet', {},
    el('div.heading', {},
      el('h2', { id: 'cell-name' }, cell.name, sloBadge(cell), verdictBadge(cell), cell.best && badge('best')),
      el('button.plain', { id: 'close', autofocus: true, onclick: () => dialog.close() }, 'Close')),
    simulatedNotice(),
    (cell.why ?? []).map((text) => el('p.warning.why', {}, badge('missed'), text)),
    (cell.incidents ?? []).map(({ text }) => el('p.warning.incident', {}, badge('incident'), text)),
    (cell.warnings ?? []).map(warningBlock),
    (cell.unread ?? []).map((text) => el('p.warning', {}, text)),
    el('div.pair', {}, figuresCard(cell), el('div.stack', {}, latencyCard(cell), serverTimesCard(cell), sloCard(cell))),
    (cell.breakdowns ?? []).map(breakdownCard),
    qualityCard(cell),
    errorsCard(cell),
    repliesSection(cell),
    distributions(cell),
    timeline(cell),
    lacksDetail && note('This cell has no detail.json, so it has no distributions and no timeline.'),
    cell.command && commandBlock(cell.command)));
  if (!dialog.open) dialog.showModal();
  addSaveButtons(); // They take room, so they must be there before it is scrolled.
  dialog.scrollTop = scrolled;
}

/** @param {Breakdown} b */
const breakdownCard = (b) => card(b.title, el('div.sideways', {}, smallTable(b.heads, b.rows)));

/** @param {Warning} w */
function warningBlock(w) {
  return el('p.warning', {},
    badge(w.verdict === 'valid' ? 'note' : w.verdict),
    el('code', {}, w.code),
    `: ${w.message}`,
    el('small', {}, w.fix));
}

/** @param {string[]} heads @param {Child[][]} rows @param {string} kind a class of the table */
function smallTable(heads, rows, kind = '') {
  const body = rows.map(([first, ...rest]) => el('tr', {},
    el('th', { scope: 'row' }, first),
    rest.map((entry) => el('td', {}, entry))));
  return el(`table.small.${kind}`, {},
    el('thead', {}, el('tr', {}, heads.map((text) => el('th', { scope: 'col' }, text)))),
    el('tbody', {}, body));
}

/** Lists the figures that are not latencies, and the cell's facts. @param {Cell} cell */
function figuresCard(cell) {
  /** @type {Fact[]} */
  const listed = [];
  for (const f of page.figures) {
    const isAFactToo = f.name.startsWith('target_machines');
    if (f.unit === 'ms' || isAFactToo || !(f.name in cell.values)) continue;
    // The facts have a line called Requests too.
    const title = f.name === requestRate ? 'Throughput' : f.title;
    listed.push([title, `${valueText(cell, f)} ${f.unit}`]);
  }
  return card('Figures', factList([...listed, ...cell.facts]));
}

/** @param {Cell} cell */
function latencyCard(cell) {
  const rows = [];
  for (const [latency, title] of page.latencies) {
    const names = page.statistics.map((statistic) => `${latency}_${statistic}`);
    if (!names.some((name) => name in cell.values)) continue;
    const values = names.map((name) => (figures[name] ? valueText(cell, figures[name]) : '–'));
    rows.push([title, ...values]);
  }
  return rows.length > 0 && card('Latency', smallTable(['ms', ...page.statistics], rows));
}

/** @param {Cell} cell */
function serverTimesCard({ times }) {
  if (!times) return null;
  const hasOutside = times.some(([title]) => title === 'outside');
  return card('The server’s own times',
    smallTable(['mean ms', 'ours', 'server'], times),
    note('Both sides include the warm-up.'),
    hasOutside && note('Outside is the part of our TTFT spent in the network and the front end.'));
}

/** @param {Cell} cell */
function sloCard(cell) {
  if (!cell.slo) return null;
  const limits = cell.slo.limits ?? [];
  const openLoop = 'e2e_from_due_p50' in cell.values;
  const missedOtherwise = !cell.slo.met && limits.every((limit) => limit.met);
  return card('SLO',
    smallTable(['Limit', 'Set at', 'Measured', 'Outcome'], limits.map(limitRow)),
    openLoop && note('In an open loop, TTFT and end-to-end limits are judged from the due time.'),
    missedOtherwise && note('The SLO is missed all the same: the queue kept growing, or some load was never sent.'));
}

/** @param {Limit} limit */
function limitRow(limit) {
  const plainUnit = /(^|\/)rtf_/.test(limit.name) ? ' ×' : ' ms';
  const isShare = /(^|\/)(error_rate|accuracy|valid_tool_calls|valid_json|word_error_rate)$/.test(limit.name);
  const [scale, unit] = isShare ? [100, '%'] : [1, plainUnit];
  const measured = limit.value === null ? '–' : number(scale * limit.value) + unit;
  return [limit.name, exact(scale * limit.limit) + unit, measured, badge(metOrMissed(limit))];
}

/** @param {Cell} cell */
function errorsCard(cell) {
  if (!cell.errors) return null;
  const rows = cell.errors.map((e) => [e.kind, exact(e.count), el('code', {}, e.message)]);
  return card('Errors', smallTable(['Kind', 'Requests', 'First message'], rows, 'prose'));
}

/**
 * @param {string} id @param {string} title @param {Point[]} data
 * @param {any} x an axis @param {any} y an axis @param {any[]} plugins
 */
function lineCard(id, title, data, x, y, plugins = []) {
  const label = (/** @type {any} */ { raw }) => [
    `${y.title.text}: ${number(raw.y)}`,
    `${x.title.text}: ${number(raw.x)}`,
  ];
  const pointRadius = data.map((_, i) => {
    // A value between two gaps has no line to show it.
    const isolated = (data[i - 1]?.y ?? data[i + 1]?.y ?? null) === null;
    return data.length < 20 || isolated ? 2 : 0;
  });
  return card(title, chart(id, `${title}: ${y.title.text} against ${x.title.text}`, {
    type: 'scatter',
    data: { datasets: [{ ...seriesStyle(0), data, showLine: true, pointRadius }] },
    plugins,
    options: {
      scales: { x, y },
      interaction: { mode: 'nearest', axis: 'x', intersect: false },
      plugins: { legend: { display: false }, tooltip: { displayColors: false, callbacks: { label } } },
    },
  }));
}

/** @param {Cell} cell */
function distributions({ detail }) {
  const cards = [];
  for (const [name, title] of page.latencies) {
    const values = detail?.latency_ms?.[name];
    if (!values) continue;
    const data = values.map((y, i) => ({ x: detail.percentiles[i], y }));
    const percentileAxis = axis('Percentile (%)', { max: 100 });
    cards.push(lineCard(`chart-${name}`, title, data, percentileAxis, latencyAxis(title, 'ms', values)));
  }
  return cards.length > 0 && el('section', {}, el('h2', {}, 'Latency distributions'), el('div.grid.even', {}, cards));
}

/** Shows the course of the chosen repeat. @param {Cell} cell */
function timeline(cell) {
  const lines = cell.detail?.timelines ?? [];
  const telemetry = cell.telemetry ?? [];
  const repeats = Math.max(lines.length, telemetry.length);
  if (!repeats) return null;
  const options = Array.from({ length: repeats }, (_, i) => /** @type {Fact} */ ([`${i + 1}`, `${i + 1}`]));
  const repeat = Math.max(0, options.findIndex(([value]) => value === chosen('repeat')));
  const line = lines[repeat];
  const readings = telemetry[repeat];

  const end = Math.max(line ? line.step_s * line.in_flight.length : 0, ...(readings?.at_s ?? []));
  // A shorter warm-up could not be told from the axis.
  const warmup = line?.measured_s > end / 200 ? [{ at: line.measured_s, text: '' }] : [];
  const bands = (cell.incidents ?? [])
    .filter((incident) => incident.repeat === repeat)
    .map(({ start_s: from, duration_s: length }) => ({ from, to: from + length }));
  const series = [...loadSeries(cell, line), ...latencySeries(line), ...telemetrySeries(readings)];
  const cards = series.map(({ title, unit, data }, i) => {
    const plugins = [referenceLines('x', warmup, colour('muted')), shadedBands(bands, colour('bad'))];
    return lineCard(`chart-timeline-${i}`, title, data, axis('Time (s)', { max: end }), axis(unit), plugins);
  });
  return el('section', {},
    el('div.heading', {},
      el('h2', {}, 'Timeline'),
      repeats > 1 && chooser('Repeat', 'repeat', options, `${repeat + 1}`)),
    el('div.grid', {}, cards),
    note(
      line?.started && `Time 0 is ${line.started.slice(0, 19).replace('T', ' ')} UTC.`,
      bands.length && 'Incidents are shaded.',
      warmup.length && 'The warm-up ends at the dashed line.',
      readings?.merged > 1 && `Each point of telemetry is the mean of ${readings.merged} samples.`,
      readings?.curves && "A server's counters run from its start."));
}

/**
 * Returns what the client saw, at the middle of each step. A curve that is all zeros is left out.
 * @param {Cell} cell @param {Timeline} [line] @returns {TimeSeries[]}
 */
function loadSeries(cell, line) {
  if (!line) return [];
  const waitTitle = cell.detail?.latency_ms?.ttft ? 'Mean wait for first output' : 'Mean wait for a reply';
  /** @type {Curve[]} */
  const curves = [
    { title: 'In flight', unit: 'requests', values: line.in_flight },
    { title: 'Throughput', unit: 'req/s', values: line.requests_per_s },
    { title: 'Output', unit: 'tok/s', values: line.output_tokens_per_s },
    { title: waitTitle, unit: 'ms', values: line.wait_ms },
    { title: 'Failures', unit: 'req/s', values: line.failures_per_s },
  ];
  const shown = curves.filter(({ values }) => values?.some(Boolean));
  return shown.map(({ title, unit, values }) => {
    // The end of the repeat cuts the last step short, so its rate would read too low.
    const whole = line.end_s && values.length > 1 ? values.slice(0, -1) : values;
    return { title, unit, data: whole.map((y, i) => ({ x: (i + 0.5) * line.step_s, y })) };
  });
}

/** Returns the percentiles of the requests that were sent in each step. @param {Timeline} [line] */
function latencySeries(line) {
  /** @type {TimeSeries[]} */
  const series = [];
  for (const [name, title] of page.latencies) {
    for (const [statistic, values] of Object.entries(line?.latency_ms?.[name] ?? {})) {
      const data = values.map((y, i) => ({ x: (i + 0.5) * (line?.latency_step_s ?? 0), y }));
      series.push({ title: `${title} ${statistic}`, unit: 'ms', data });
    }
  }
  return series;
}

/** @param {Readings} [readings] @returns {TimeSeries[]} */
function telemetrySeries(readings) {
  const times = readings?.at_s ?? [];
  const curves = readings?.curves ?? [];
  return curves.map(({ title, unit, values }) => ({ title, unit, data: values.map((y, i) => ({ x: times[i], y })) }));
}

/** @param {string} command */
function commandBlock(command) {
  const text = el('pre', { id: 'command' }, command);
  const button = el('button.plain', {}, 'Copy');
  button.onclick = () => {
    // Where the clipboard is closed to the page, the text is at least selected.
    getSelection()?.selectAllChildren(text);
    navigator.clipboard?.writeText(command).then(() => fill(button, 'Copied'), () => {});
  };
  return el('section', {}, el('div.heading', {}, el('h2', {}, 'Measure it again'), button), text);
}
