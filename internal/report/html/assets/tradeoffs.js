// The charts that set the cells of one workload against each other.

function drawTradeoffs() {
  const w = page.workloads.find(({ key }) => key === chosen('workload')) ?? page.workloads[0];
  if (!w) return;
  const members = cellsOf(w);
  const options = page.workloads.map(({ key, name }) => /** @type {Fact} */ ([key, name]));
  // A chart of one mark compares nothing. The sweeps show such cells side by side.
  const alone = members.length === 1 && options.length > 1;
  if (alone && page.workloads.every((other) => cellsOf(other).length <= 1)) return;
  byId('tradeoffs').dataset.subject = options.length > 1 ? w.name : '';
  fill(byId('tradeoffs'),
    el('div.heading', {},
      el('h2', {}, 'Trade-offs'),
      options.length > 1 && chooser('Workload', 'workload', options, w.key)),
    !alone && el('div.pair', {}, latencyPlotCard(w, members), perUserPlotCard(w, members)),
    !alone && note(
      members.length > 1 && 'The Pareto front joins the cells that no other beats on both axes.',
      members.some((c) => c.best) && 'The ring marks the answer.',
      members.some(missesSLO) && 'Hollow marks miss the SLO.',
      members.some((c) => c.estimated) && 'Some token counts are estimates.',
      w.invalid && `Left out as invalid: ${count(w.invalid, 'cell')}.`,
      members.length && 'Select a mark to open its cell.'),
    members.length && costCard(w, members));
}

/** @param {Workload} w */
const cellsOf = (w) => (w.series ?? []).flatMap((s) => s.cells).map((i) => page.cells[i]);

/** @param {Cell} cell */
const missesSLO = (cell) => cell.slo?.met === false;

/** @param {Workload} w @param {Cell[]} members */
function latencyPlotCard(w, members) {
  const plots = w.latencies ?? [];
  const plot = plots.find(({ y }) => y === chosen('latency')) ?? plots[0];
  if (!plot) return null;
  const options = plots.map((p) => /** @type {Fact} */ ([p.y, p.limits ? `${p.title} (SLO)` : p.title]));
  return el('figure.card', {},
    el('div.heading', {}, el('h3', {}, 'Throughput against latency'), chooser('Latency', 'latency', options, plot.y)),
    scatter('latency', w, plot),
    note('Lower and further right is better.', leftOutSentence(members, plot)));
}

/** @param {Workload} w @param {Cell[]} members */
function perUserPlotCard(w, members) {
  if (!w.per_user) return null;
  return el('figure.card', {},
    el('div.heading', {}, el('h3', {}, 'Speed per user against speed in total')),
    scatter('per-user', w, w.per_user),
    note('Higher and further right is better. Per user is 1 ÷ median TPOT.', leftOutSentence(members, w.per_user)));
}

/** @param {Cell[]} members @param {Plot} plot */
function leftOutSentence(members, plot) {
  const n = members.filter((c) => c.values[plot.y] === undefined).length;
  return n && `Left out for want of this figure: ${count(n, 'cell')}.`;
}

/** Returns the marks of those cells that have the plot's figure. @param {Plot} plot @param {number[]} indexes */
function marksOf(plot, indexes) {
  return indexes
    .map((i) => page.cells[i])
    .filter((cell) => plot.y in cell.values)
    .map((cell) => ({ x: cell.values[plot.x], y: cell.values[plot.y], key: cell.key, cell }));
}

/** @param {string} id @param {Workload} w @param {Plot} plot */
function scatter(id, w, plot) {
  const series = w.series ?? [];
  const marks = marksOf(plot, series.flatMap((s) => s.cells));
  const datasets = scatterDatasets(w, plot, marks);
  const onSeries = (/** @type {any} */ item) => datasets[item.datasetIndex].isSeries;
  const limits = plot.limits ?? [];
  const limitLines = limits.map((at) => ({ at, text: `SLO ${exact(at)} ${figures[plot.y].unit}` }));
  const xTitle = `${plot.x === 'output_tokens_per_s' ? 'Output in total' : 'Throughput'} (${figures[plot.x].unit})`;
  return chart(`chart-${id}`, `${plot.title} against ${xTitle}. The table has the values.`, {
    type: 'scatter',
    data: { datasets },
    plugins: [referenceLines('y', limitLines, colour('bad'))],
    options: {
      scales: {
        x: axis(xTitle, { min: 0, suggestedMax: 1.04 * Math.max(...marks.map((m) => m.x)) }),
        y: latencyAxis(plot.title, figures[plot.y].unit, [...marks.map((m) => m.y), ...limits]),
      },
      interaction: { mode: 'point' },
      onHover(/** @type {any} */ event, /** @type {any[]} */ hits) {
        event.native.target.style.cursor = hits.some(onSeries) ? 'pointer' : '';
      },
      onClick(/** @type {any} */ event, /** @type {any[]} */ hits) {
        const distance = (/** @type {any} */ { element }) => Math.hypot(element.x - event.x, element.y - event.y);
        const [nearest] = hits.filter(onSeries).sort((a, b) => distance(a) - distance(b));
        // The cell is opened later, once the chart has finished handling its event.
        if (nearest) setTimeout(choose, 0, 'cell', datasets[nearest.datasetIndex].data[nearest.index].key);
      },
      plugins: {
        legend: scatterLegend(series.length, onSeries),
        tooltip: {
          usePointStyle: true,
          filter: onSeries,
          callbacks: { label: (/** @type {any} */ { raw }) => markTooltip(raw.cell, plot) },
        },
      },
    },
  });
}

/**
 * Returns a data set for each series, then the ring round the answer, and then the Pareto front.
 * @param {Workload} w @param {Plot} plot @param {{cell: Cell}[]} marks those of every series
 */
function scatterDatasets(w, plot, marks) {
  const radius = marks.length > 60 ? 3.5 : 5;
  const hollow = colour('surface');
  /** @type {any[]} */
  const datasets = (w.series ?? []).map((s, i) => {
    const data = marksOf(plot, s.cells);
    const style = seriesStyle(i);
    return {
      ...style,
      label: clip(s.name, 48),
      data,
      isSeries: true,
      showLine: w.joined,
      pointRadius: radius,
      pointHoverRadius: radius + 2,
      pointHitRadius: 6,
      pointBackgroundColor: data.map(({ cell }) => (missesSLO(cell) ? hollow : style.borderColor)),
    };
  });
  const unclickable = { clip: false, pointHitRadius: 0 };
  datasets.push({
    ...unclickable,
    data: marks.filter(({ cell }) => cell.best),
    pointStyle: 'circle',
    pointRadius: 11,
    pointHoverRadius: 11,
    borderWidth: 1.5,
    borderColor: colour('text'),
    backgroundColor: 'transparent',
  });
  if (plot.front.length > 1) {
    datasets.push({
      ...unclickable,
      label: 'Pareto front',
      data: marksOf(plot, plot.front),
      showLine: true,
      pointStyle: 'line',
      pointRadius: 0,
      pointHoverRadius: 0,
      borderColor: colour('front'),
      borderWidth: 10,
      borderCapStyle: 'round',
      borderJoinStyle: 'round',
    });
  }
  return datasets;
}

/** A lone series is left out of the legend. @param {number} seriesCount @param {(item: any) => boolean} onSeries */
function scatterLegend(seriesCount, onSeries) {
  function generateLabels(/** @type {any} */ drawn) {
    /** @type {any[]} */
    const items = Chart.defaults.plugins.legend.labels.generateLabels(drawn);
    const shown = items.filter((item) => item.text && (seriesCount > 1 || !onSeries(item)));
    // An entry would otherwise be filled like its series' first mark, which may be hollow.
    return shown.map((item) => ({ ...item, fillStyle: item.strokeStyle, lineWidth: onSeries(item) ? 1 : 8 }));
  }
  return { position: 'bottom', onClick: null, labels: { usePointStyle: true, boxHeight: 8, generateLabels } };
}

/** @param {Cell} cell @param {Plot} plot */
function markTooltip(cell, plot) {
  const withUnit = (/** @type {string} */ name) => `${valueText(cell, figures[name])} ${figures[name].unit}`;
  const slo = cell.slo && (cell.slo.met ? 'meets the SLO' : 'misses the SLO');
  return [
    clip(cell.name, 70),
    `${withUnit(plot.x)}, ${plot.title} ${withUnit(plot.y)}`,
    [cell.verdict, slo].filter(Boolean).join(', '),
  ];
}

/** @param {Workload} w @param {Cell[]} members */
function costCard(w, members) {
  if (w.hosts.every((host) => host.price === 'unknown')) {
    return card('Cost by host', note('The price is unknown. To see costs, run with --usd-per-hour or --pricing.'));
  }
  const judged = members.some((c) => c.slo);
  const hosts = [...w.hosts].sort((a, b) => (a.usd ?? Number.MAX_VALUE) - (b.usd ?? Number.MAX_VALUE));
  const most = Math.max(...hosts.map((host) => host.usd ?? 0));
  const rows = hosts.map((host) => {
    const cell = page.cells[host.best ?? -1];
    const noCell = judged ? 'no valid cell meets the SLO' : 'no valid cell';
    return el('li', {},
      el('span', {},
        el('strong', {}, host.name),
        el('small', {}, host.price === 'unknown' ? 'price unknown' : host.price)),
      el('span', {},
        el('span.measure', {}, cell ? costBar(cell, host.usd, most) : noCell),
        cell && el('small', {}, cellLink(cell, cell.name))));
  });
  saveable.set('costs', costChart(hosts));
  return card('Cost by host, in US dollars per 1,000 requests',
    el('ul.costs', { id: 'costs' }, rows),
    note(
      `Each host's cheapest cell${judged ? ' that meets the SLO' : ''}.`,
      page.simulated && 'The prices of simulated hosts are made up.'));
}

/** Returns the bars as a chart, which is drawn only to be saved. @param {HostCost[]} hosts */
function costChart(hosts) {
  const title = 'US dollars per 1,000 requests';
  const labels = hosts.map(({ name, usd }) => `${name} (${usd === undefined ? 'no figure' : `$${number(usd)}`})`);
  const config = {
    type: 'bar',
    data: { labels, datasets: [{ ...seriesStyle(0), data: hosts.map(({ usd }) => usd), maxBarThickness: 48 }] },
    options: {
      indexAxis: 'y',
      scales: { x: axis(title), y: { grid: { display: false } } },
      plugins: { legend: { display: false } },
    },
  };
  const rows = hosts.map(({ name, price, usd, best }) => [name, price, page.cells[best ?? -1]?.name, usd]);
  return { config, rows: () => [['Host', 'Price', 'Cell', title], ...rows] };
}

/** @param {Cell} cell @param {number|undefined} usd @param {number} most the cost of the longest bar */
function costBar(cell, usd, most) {
  if (usd === undefined) return 'unknown';
  const bar = el(`span.bar.${cell.best ? 'best' : ''}`);
  bar.style.width = `calc((100% - 6em) * ${usd / most})`;
  return [bar, el('strong', {}, `$${number(usd)}`)];
}
