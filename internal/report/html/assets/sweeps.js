// The charts that follow a figure along one parameter of the workload, such as a hit rate or a length.

// Each list gives one chart, of its first figure that any cell has.
const sweptFigures = [
  ['audio_seconds_per_s', 'items_per_s', 'output_tokens_per_s', requestRate],
  ['ttft_p50', 'ttfa_p50', 'e2e_p50'],
  ['cached_tokens'],
];

function drawSweeps() {
  const swept = page.swept ?? [];
  const name = swept.includes(chosen('swept')) ? chosen('swept') : swept[0];
  if (!name) return;
  const at = page.varying.indexOf(name);
  const lines = sweepLines(at);
  const shown = lines.slice(0, shapes.length);
  const names = sweptFigures.flatMap((list) => list.find((figure) => figures[figure]) ?? []);
  fill(byId('sweeps'),
    el('div.heading', {},
      el('h2', {}, `Along ${name}`),
      swept.length > 1 && chooser('Parameter', 'swept', swept.map((s) => [s, s]), name)),
    el('div.grid.wide', {}, names.map((figure) => sweepCard(at, figures[figure], shown))),
    note(
      'These cells do different work, so none of them is the best. Invalid cells are left out.',
      shown.some(({ cells }) => cells.some(missesSLO)) && 'Hollow marks miss the SLO.',
      lines.length > shown.length && `The first ${shown.length} of ${lines.length} lines are drawn.`));
}

/**
 * Groups the cells that differ in only one parameter. Where no two do, all are one group, which no line joins.
 * @param {number} at that parameter's index
 */
function sweepLines(at) {
  const usable = page.cells.filter((cell) => cell.verdict !== 'invalid' && cell.params?.[at]);
  const others = (/** @type {Cell} */ cell) => page.varying
    .flatMap((name, i) => (i === at || !cell.params?.[i] ? [] : `${name}=${cell.params[i]}`))
    .join(' ');
  const lines = [...Map.groupBy(usable, others)].map(([label, cells]) => ({ label, cells, joined: true }));
  const long = lines.filter(({ cells }) => cells.length > 1);
  return long.length ? long : [{ label: '', cells: usable, joined: false }];
}

/** @param {number} at @param {Figure} figure @param {ReturnType<typeof sweepLines>} lines */
function sweepCard(at, figure, lines) {
  const name = page.varying[at];
  const text = (/** @type {Cell} */ cell) => cell.params?.[at] ?? '';
  const labels = [...new Set(lines.flatMap(({ cells }) => cells.map(text)))];
  const numeric = labels.every((label) => Number.isFinite(Number(label)));
  const datasets = lines.map(({ label, cells, joined }, i) => {
    const style = seriesStyle(i);
    const data = cells
      .filter((cell) => figure.name in cell.values)
      .map((cell) => ({ x: numeric ? Number(text(cell)) : text(cell), y: cell.values[figure.name], cell }));
    if (numeric) data.sort((a, b) => Number(a.x) - Number(b.x));
    const pointBackgroundColor = data.map(({ cell }) => (missesSLO(cell) ? colour('surface') : style.borderColor));
    return { ...style, label, data, showLine: numeric && joined, pointRadius: 4, pointBackgroundColor };
  });
  const x = numeric ? axis(name) : { type: 'category', labels, offset: true, title: { display: true, text: name } };
  const tooltip = (/** @type {any} */ { raw }) => [clip(raw.cell.name, 70), `${number(raw.y)} ${figure.unit}`];
  return card(`${figure.title} by ${name}`, chart(`sweep-${figure.name}`, `${figure.title} against ${name}`, {
    type: 'scatter',
    data: { datasets },
    options: {
      scales: { x, y: axis(`${figure.title} (${figure.unit})`, { grace: '5%', min: 0 }) },
      plugins: {
        legend: lines.length > 1 ? scatterLegend(lines.length, () => true) : { display: false },
        tooltip: { usePointStyle: true, callbacks: { label: tooltip } },
      },
    },
  }));
}
