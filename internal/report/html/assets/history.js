// The dashboard: each metric of one cell through the runs that measured it.

function drawHistory() {
  if (!page.history) return;
  const { runs, tracks } = page.history, best = page.cells.find((cell) => cell.best);
  const track = tracks.find(({ key }) => key === chosen('history')) ?? tracks.find(({ key }) => key === best?.key) ?? tracks[0];
  const trends = track.trends ?? [], all = chosen('metrics') === 'all';
  const main = trends.filter((t) => t.main);
  const titles = track.visits.map((v) => runs[v.run]);
  const moves = titles.filter((_, i) => track.visits[i].moved).map(([title]) => title);
  fill(byId('history'),
    el('div.heading', {}, el('h2', {}, `Over ${count(track.visits.length, 'run')}`),
      el('div.choosers', {},
        chooser('Cell', 'history', tracks.map((t) => [t.key, trackTitle(t)]), track.key),
        trends.length > main.length && chooser('Metrics', 'metrics', [['', 'Main'], ['all', `All ${trends.length}`]], all ? 'all' : ''))),
    el('div.grid.wide', {}, (all || !main.length ? trends : main).map((trend) => trendCard(track, trend, titles))),
    !trends.length && note('No run has figures for this cell.'),
    note(
      "The line is the mean of each run's repeats, and the whiskers are their range.",
      'The shaded noise band is where a run should fall 19 times in 20, going by the 3 to 10 valid runs before it; a diamond lies outside it.',
      'After two in a row on one side, the band starts afresh at the new level.',
      track.visits.some((v) => v.invalid) && 'A cross is an invalid run.',
      moves.length && `The hardware changed at ${clip(moves.join(', '), 200)}, where the band starts afresh.`,
      'For a verdict, use inferbench compare.'));
}

/** Where a run lies against its band. @param {Track} track @param {Trend} trend @param {number} i */
function standing(track, trend, i) {
  if (track.visits[i].invalid) return 'invalid';
  return trend.verdicts?.[i] ?? '';
}

/** A track's name, and whether its last run is worth a look. @param {Track} track */
function trackTitle(track) {
  const last = track.visits.length - 1;
  if (track.visits[last].invalid) return `${track.name} (last run invalid)`;
  const worse = track.trends?.some((t) => t.main && standing(track, t, last) === 'worse');
  return worse ? `${track.name} (last run worse than its band)` : track.name;
}

/** @param {Track} track @param {Trend} trend @param {Fact[]} titles each visit's title and time */
function trendCard(track, trend, titles) {
  const { points, unit } = trend, part = (/** @type {number} */ k) => points.map((p) => p?.[k] ?? null);
  const states = points.map((_, i) => standing(track, trend, i));
  const palette = { '': colour('series-0'), invalid: colour('muted'), better: colour('good'), worse: colour('bad') };
  const inks = states.map((state) => palette[state]), small = points.length > 60;
  const edge = { borderWidth: 0, pointRadius: 0, pointHoverRadius: 0, stepped: 'middle' };
  const valid = part(0).map((v, i) => (states[i] === 'invalid' ? null : v));
  const datasets = [
    {
      data: part(0), showLine: false, pointBackgroundColor: inks, pointBorderColor: inks, pointBorderWidth: 1.5,
      pointStyle: states.map((state) => (state === 'invalid' ? 'crossRot' : state ? 'rectRot' : 'circle')),
      pointRadius: states.map((state) => (state ? 5 : small ? 0.5 : 2)),
    },
    { ...look(0), data: valid, pointRadius: 0, pointHoverRadius: 0 },
    { ...edge, data: part(3) },
    { ...edge, data: part(4), fill: '-1', backgroundColor: colour('band') },
  ];
  const ranges = points.flatMap((p) => p?.slice(1, 3) ?? []);
  const label = (/** @type {{dataIndex: number}} */ { dataIndex: i }) => {
    const [mean, least, most, low, high] = points[i] ?? [];
    return [
      `${number(mean)} ${unit}${states[i] && ` (${states[i]})`}`, least < most && `Repeats: ${number(least)} to ${number(most)}`,
      low !== undefined && `Noise band: ${number(low)} to ${number(high)}`,
    ].filter(Boolean);
  };
  const last = points.at(-1), state = states.at(-1);
  return el('figure.card', {},
    el('div.heading', {}, el('h3', {}, trend.title),
      el('span.latest', {}, state && el(`span.badge.${state}`, {}, state === 'invalid' ? state : `${state} than the band`), last ? `${number(last[0])} ${unit}` : '–')),
    chart(`trend-${trend.name}`, `${trend.title} in ${unit}, run by run`, {
      type: 'line', data: { labels: titles.map(([title]) => clip(title, 16)), datasets }, plugins: [whiskers(points, colour('whisker'))],
      options: {
        interaction: { mode: 'index', intersect: false },
        scales: {
          x: { offset: true, title: { display: true, text: 'Run, oldest first' }, grid: { display: false }, ticks: { maxRotation: 90, autoSkipPadding: 0, font: { size: 10 } } },
          y: axis(`${unit} (${trend.higher ? 'higher' : 'lower'} is better)`, {
            beginAtZero: !Math.min(...ranges), suggestedMin: Math.min(...ranges), suggestedMax: Math.max(...ranges),
          }),
        },
        plugins: {
          legend: { display: false },
          tooltip: {
            displayColors: false, filter: (/** @type {any} */ item) => item.datasetIndex === 0 && points[item.dataIndex],
            callbacks: { label, title: (/** @type {any[]} */ [item]) => item && titles[item.dataIndex] },
          },
        },
      },
    }));
}

/** A plugin that draws the range of each run's repeats. @param {Array<?number[]>} points @param {string} ink */
function whiskers(points, ink) {
  return {
    id: 'whiskers',
    beforeDatasetsDraw(/** @type {any} */ { ctx, scales: { x, y } }) {
      ctx.save();
      Object.assign(ctx, { strokeStyle: ink, lineWidth: 1.5 });
      ctx.beginPath();
      points.forEach((p, i) => {
        if (!p) return;
        ctx.moveTo(x.getPixelForValue(i), y.getPixelForValue(p[1]));
        ctx.lineTo(x.getPixelForValue(i), y.getPixelForValue(p[2]));
      });
      ctx.stroke();
      ctx.restore();
    },
  };
}
