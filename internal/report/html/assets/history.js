// The dashboard: each metric of one cell through the runs that measured it.

// The places of the numbers in a trend's point. The band's two ends may be absent.
const pointParts = { mean: 0, least: 1, most: 2, bandLow: 3, bandHigh: 4 };

// An axis spans at least this share of its level, so that a tiny change is drawn as one.
const leastSpan = 0.2;

function drawHistory() {
  if (!page.history) return;
  const { runs, tracks } = page.history;
  const best = page.cells.find((cell) => cell.best);
  const track = tracks.find(({ key }) => key === chosen('history'))
    ?? tracks.find(({ key }) => key === best?.key)
    ?? tracks[0];
  const trends = track.trends ?? [];
  const main = trends.filter((t) => t.main);
  const wantsAll = chosen('metrics') === 'all';
  const shown = wantsAll || !main.length ? trends : main;
  const titles = track.measurements.map((m) => runs[m.run]);
  /** @type {Fact[]} */
  const metricOptions = [['', 'Main'], ['all', `All ${trends.length}`]];
  byId('history').dataset.subject = track.name;
  fill(byId('history'),
    el('div.heading', {},
      el('h2', {}, `Over ${count(track.measurements.length, 'run')}`),
      el('div.choosers', {},
        chooser('Cell', 'history', tracks.map((t) => [t.key, trackTitle(t)]), track.key),
        trends.length > main.length && chooser('Metrics', 'metrics', metricOptions, wantsAll ? 'all' : ''))),
    stepList(),
    el('div.grid.wide', {}, shown.map((trend) => trendCard(track, trend, titles))),
    !trends.length && note('No run has figures for this cell.'),
    historyNote(track, titles),
    trends.length && runsCard(track, shown, titles));
}

/**
 * Lists the runs, the latest first, each with its change from the valid run before it.
 * @param {Track} track @param {Trend[]} trends @param {Fact[]} titles
 */
function runsCard(track, trends, titles) {
  const heads = ['Run', 'Started', ...trends.flatMap((t) => [`${t.title} (${t.unit})`, 'change %'])];
  const rows = titles.map(([title, time], i) => [
    track.measurements[i].invalid ? `${title} (invalid)` : title,
    time,
    ...trends.flatMap((trend) => meanAndChange(track, trend, i)),
  ]);
  return card('Runs',
    el('div.sideways.runs', {}, smallTable(heads, rows.reverse())),
    note('A change is from the last valid run before. A figure is coloured if it lies outside its noise band.'));
}

/** @param {Track} track @param {Trend} trend @param {number} i @returns {Child[]} */
function meanAndChange(track, trend, i) {
  const mean = trend.points[i]?.[pointParts.mean];
  if (mean === undefined) return ['–', '–'];
  const before = trend.points.findLast((p, j) => j < i && p && !track.measurements[j].invalid)?.[pointParts.mean];
  if (!before || track.measurements[i].invalid) return [number(mean), '–'];
  const change = (100 * (mean / before - 1))
    .toLocaleString('en-GB', { signDisplay: 'exceptZero', minimumFractionDigits: 1, maximumFractionDigits: 1 });
  return [el(`span.level.${runState(track, trend, i)}`, {}, number(mean)), change];
}

/** Cuts labels to fit an axis, keeping the part in which they differ. @param {string[]} labels */
function shortLabels(labels) {
  const most = 16;
  const long = [...new Set(labels)].filter((label) => label.length > most);
  return labels.map((label) => {
    if (label.length <= most) return label;
    const sharedWith = (/** @type {string} */ other) => label.split('').findIndex((c, i) => c !== other[i]);
    const shared = long.filter((other) => other !== label).map(sharedWith);
    // It must show the place where it parts from the label that is most like it.
    const parting = Math.max(0, ...shared.map((at) => (at < 0 ? label.length : at)));
    if (parting < most - 1) return clip(label, most);
    const start = Math.min(parting - 6, label.length - most + 1);
    return clip(`…${label.slice(start)}`, most);
  });
}

/** Lists the steps of every cell, so that one is seen whichever cell is showing. */
function stepList() {
  const lines = (page.history?.steps ?? []).map((step) => {
    const link = el('a', { href: `#${new URLSearchParams({ history: step.key })}` }, step.name);
    link.onclick = (event) => {
      event.preventDefault();
      choose('history', step.key);
    };
    return el('p.step', {}, el(`span.badge.${step.verdict}`, {}, step.verdict), link, `: ${step.text}`);
  });
  return lines.length && el('div.steps', {}, el('h3', {}, 'Lasting steps'), folded(lines, 'steps'));
}

/** @param {Track} track @param {Fact[]} titles the title and time of each measurement's run */
function historyNote(track, titles) {
  const stale = track.measurements.at(-1)?.run !== (page.history?.runs.length ?? 0) - 1;
  const changes = titles.filter((_, i) => track.measurements[i].new_hardware).map(([title]) => title);
  return note(
    stale && `The latest run lacks this cell, so its last figures are from the run ${titles.at(-1)?.[0]}.`,
    "The line is the mean of each run's repeats, and the whiskers are their range.",
    'The shaded noise band is where a run should fall 19 times in 20, going by the 3 to 10 valid runs before it;',
    'a diamond lies outside it.',
    'A dashed line is a step that lasted. The band starts afresh three runs after it.',
    track.measurements.some((m) => m.invalid) && 'A cross is an invalid run.',
    changes.length && `The hardware changed at ${clip(changes.join(', '), 200)}, where the band starts afresh.`,
    'For a verdict, use inferbench compare.');
}

/**
 * Says how the i-th run lies against its band. It is '' for a run inside the band, or without one.
 * @param {Track} track @param {Trend} trend @param {number} i
 */
function runState(track, trend, i) {
  if (track.measurements[i].invalid) return 'invalid';
  return trend.verdicts?.[i] ?? '';
}

/** Returns a track's name, and says if its last run is worth a look. @param {Track} track */
function trackTitle(track) {
  const last = track.measurements.length - 1;
  if (track.measurements[last].invalid) return `${track.name} (last run invalid)`;
  const worse = track.trends?.some((t) => t.main && runState(track, t, last) === 'worse');
  if (worse) return `${track.name} (last run worse than its band)`;
  const steppedDown = track.trends?.some((t) => t.main && t.steps?.at(-1)?.verdict === 'worse');
  return steppedDown ? `${track.name} (last step for the worse)` : track.name;
}

/** @param {Track} track @param {Trend} trend @param {Fact[]} titles the title and time of each measurement's run */
function trendCard(track, trend, titles) {
  const states = trend.points.map((_, i) => runState(track, trend, i));
  const last = trend.points.at(-1);
  const lastState = states.at(-1);
  const lastStateText = lastState === 'invalid' ? lastState : `${lastState} than the band`;
  return el('figure.card', {},
    el('div.heading', {},
      el('h3', {}, trend.title),
      el('span.latest', {},
        lastState && el(`span.badge.${lastState}`, {}, lastStateText),
        last ? `${number(last[pointParts.mean])} ${trend.unit}` : '–')),
    chart(`trend-${trend.name}`, `${trend.title} in ${trend.unit}, run by run`, {
      type: 'line',
      data: { labels: shortLabels(titles.map(([title]) => title)), datasets: trendDatasets(trend, states) },
      plugins: [whiskers(trend.points, colour('whisker')), stepLines(trend.steps ?? [])],
      options: {
        interaction: { mode: 'index', intersect: false },
        scales: trendScales(trend),
        plugins: { legend: { display: false }, tooltip: trendTooltip(trend, states, titles) },
      },
    }, () => [
      ['Run', 'Started', 'State', `Mean (${trend.unit})`, 'Least', 'Most', 'Band from', 'Band to'],
      ...titles.map((title, i) => [...title, states[i], ...trend.points[i] ?? []]),
    ]),
    (trend.steps ?? []).map((step) => note(step.text)));
}

/**
 * Returns the marks, the line through the valid runs, and the two edges of the band.
 * @param {Trend} trend @param {ReturnType<typeof runState>[]} states
 */
function trendDatasets({ points }, states) {
  const part = (/** @type {number} */ place) => points.map((p) => p?.[place] ?? null);
  const markOf = {
    '': { colour: colour('series-0'), shape: 'circle', radius: points.length > 60 ? 0.5 : 2 },
    invalid: { colour: colour('muted'), shape: 'crossRot', radius: 5 },
    better: { colour: colour('good'), shape: 'rectRot', radius: 5 },
    worse: { colour: colour('bad'), shape: 'rectRot', radius: 5 },
  };
  const marks = states.map((state) => markOf[state]);
  const colours = marks.map((mark) => mark.colour);
  const validMeans = part(pointParts.mean).map((mean, i) => (states[i] === 'invalid' ? null : mean));
  const edge = { borderWidth: 0, pointRadius: 0, pointHoverRadius: 0, stepped: 'middle' };
  return [
    {
      data: part(pointParts.mean),
      showLine: false,
      pointBackgroundColor: colours,
      pointBorderColor: colours,
      pointBorderWidth: 1.5,
      pointStyle: marks.map((mark) => mark.shape),
      pointRadius: marks.map((mark) => mark.radius),
    },
    { ...seriesStyle(0), data: validMeans, pointRadius: 0, pointHoverRadius: 0 },
    { ...edge, data: part(pointParts.bandLow) },
    { ...edge, data: part(pointParts.bandHigh), fill: '-1', backgroundColor: colour('band') },
  ];
}

/** @param {Trend} trend */
function trendScales({ points, unit, higher }) {
  // Chart.js does not know of the whiskers, so the axis is told to leave room for them.
  const ends = points.flatMap((p) => (p ? [p[pointParts.least], p[pointParts.most]] : []));
  const least = Math.min(...ends);
  const most = Math.max(...ends);
  const middle = (least + most) / 2;
  return {
    x: {
      offset: true,
      title: { display: true, text: 'Run, oldest first' },
      grid: { display: false },
      ticks: { maxRotation: 90, autoSkipPadding: 0, font: { size: 10 } },
    },
    y: axis(`${unit} (${higher ? 'higher' : 'lower'} is better)`, {
      beginAtZero: least === 0,
      suggestedMin: Math.min(least, middle * (1 - leastSpan / 2)),
      suggestedMax: Math.max(most, middle * (1 + leastSpan / 2)),
    }),
  };
}

/** @param {Trend} trend @param {string[]} states @param {Fact[]} titles */
function trendTooltip({ points, unit }, states, titles) {
  function label(/** @type {{dataIndex: number}} */ { dataIndex: i }) {
    const [mean, least, most, bandLow, bandHigh] = points[i] ?? [];
    const state = states[i] && ` (${states[i]})`;
    const lines = [`${number(mean)} ${unit}${state}`];
    if (least < most) lines.push(`Repeats: ${number(least)} to ${number(most)}`);
    if (bandLow !== undefined) lines.push(`Noise band: ${number(bandLow)} to ${number(bandHigh)}`);
    return lines;
  }
  return {
    displayColors: false,
    filter: (/** @type {any} */ item) => item.datasetIndex === 0 && points[item.dataIndex],
    callbacks: { label, title: (/** @type {any[]} */ [item]) => item && titles[item.dataIndex] },
  };
}

/**
 * Returns a plugin that draws the range of each run's repeats.
 * @param {Array<?number[]>} points @param {string} lineColour
 */
function whiskers(points, lineColour) {
  return {
    id: 'whiskers',
    beforeDatasetsDraw(/** @type {any} */ { ctx, scales: { x, y } }) {
      ctx.save();
      ctx.strokeStyle = lineColour;
      ctx.lineWidth = 1.5;
      ctx.beginPath();
      points.forEach((p, i) => {
        if (!p) return;
        ctx.moveTo(x.getPixelForValue(i), y.getPixelForValue(p[pointParts.least]));
        ctx.lineTo(x.getPixelForValue(i), y.getPixelForValue(p[pointParts.most]));
      });
      ctx.stroke();
      ctx.restore();
    },
  };
}

/** Returns a plugin that draws a line before the first run of each new level. @param {Step[]} steps */
function stepLines(steps) {
  const colours = { better: colour('good'), worse: colour('bad') };
  return {
    id: 'steps',
    beforeDatasetsDraw(/** @type {any} */ { ctx, chartArea, scales: { x } }) {
      ctx.save();
      ctx.setLineDash([4, 4]);
      for (const { at, verdict } of steps) {
        const left = (x.getPixelForValue(at - 1) + x.getPixelForValue(at)) / 2;
        ctx.strokeStyle = colours[verdict];
        ctx.beginPath();
        ctx.moveTo(left, chartArea.top);
        ctx.lineTo(left, chartArea.bottom);
        ctx.stroke();
      }
      ctx.restore();
    },
  };
}
