// The course of a tuning: the best so far, what each value does, and what crashed.

/** Each kind of start, with its label and the number of its style. @type {[string, string, number][]} */
const startKinds = [
  ['explore', 'Tried', 0], ['defaults', 'The defaults', 1], ['check', 'Final check', 2],
  ['missed', 'Missed the SLO', 3], ['failed', 'Failed', 5],
];

function drawTuning() {
  const t = page.tunings.find(({ host }) => host === chosen('tuned')) ?? page.tunings[0];
  if (!t) return;
  const hosts = page.tunings.map(({ host }) => /** @type {Fact} */ ([host, host]));
  const axes = (t.axes ?? []).filter((a) => a.values.some((v) => v.tried));
  fill(byId('tuning'),
    el('div.heading', {}, el('h2', {}, 'Tuning'), hosts.length > 1 && chooser('Host', 'tuned', hosts, t.host)),
    progressCard(t),
    axes.length && el('div.grid', {}, axes.map(effectCard)),
    axes.length && note(
      'Each effect is an estimate, from all the starts, of giving the leading setting that value instead.',
      'Only the gain in the answer has been checked.'),
    t.failures && card('What crashed', t.failures.map((text) => el('p.warning', {}, text))),
    el('details', {},
      el('summary', {}, t.steps.title),
      el('div.card.sideways', {}, smallTable(t.steps.heads, t.steps.rows, 'starts'))));
}

/** @param {Tuning} t */
function progressCard(t) {
  /** @type {any[]} */
  const datasets = startKinds
    .filter(([kind]) => t.marks[kind])
    .map(([kind, label, style]) => ({ ...seriesStyle(style), label, data: t.marks[kind], pointRadius: 4.5 }));
  datasets.push({
    label: 'Best so far',
    data: t.marks.best ?? [],
    showLine: true,
    stepped: true,
    pointStyle: 'line',
    pointRadius: 0,
    pointHitRadius: 0,
    borderColor: colour('muted'),
    borderWidth: 1.5,
  });
  const label = (/** @type {{raw: Mark}} */ { raw }) => [clip(raw.name, 90), raw.y ? number(raw.y) : 'failed'];
  return card('The best so far',
    chart('chart-tuning', 'What each start reached, over time. The table of every start has the values.', {
      type: 'scatter',
      data: { datasets },
      options: {
        scales: { x: axis(`Time (${t.time_unit})`), y: axis(`Reached (${t.unit})`, { grace: '5%', min: 0 }) },
        plugins: {
          legend: { position: 'bottom', onClick: null, labels: { usePointStyle: true, boxHeight: 8 } },
          tooltip: { usePointStyle: true, callbacks: { label } },
        },
      },
    }),
    note('The highest of many marks is partly luck, so the final check measures the best few again.'));
}

/** @param {TunedAxis} tuned */
function effectCard(tuned) {
  const percent = (/** @type {number} */ share) => `${share > 0 ? '+' : ''}${(100 * share).toFixed(1)}%`;
  const rows = tuned.values.map(({ value, change, tried, failed }) => [
    clip(value, 60), change === null ? '–' : percent(change), exact(tried), exact(failed),
  ]);
  return card(tuned.name, el('div.sideways', {}, smallTable(['value', 'effect', 'tried', 'failed'], rows)));
}
