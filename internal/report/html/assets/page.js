'use strict';
// The page's data, and what every part of it is built with. The types mirror those of the Go package.

/**
 * @typedef {[string, string]} Fact
 * @typedef {{name: string, title: string, short?: string, unit: string, column?: boolean, tokens?: boolean}} Figure
 * @typedef {{name: string, limit: number, value: ?number, met: boolean}} Limit
 * @typedef {{code: string, verdict: string, message: string, fix: string}} Warning
 * @typedef {{started?: string, step_s: number, measured_s: number, end_s?: number, in_flight: number[],
 *   requests_per_s: number[], output_tokens_per_s: number[], failures_per_s: ?number[], wait_ms: ?Array<?number>,
 *   latency_step_s?: number, latency_ms?: Record<string, Record<string, Array<?number>>>}} Timeline
 * @typedef {{kind: string, repeat: number, start_s: number, duration_s: number, text: string}} Incident
 * @typedef {{percentiles: number[], latency_ms: ?Record<string, number[]>, timelines: ?Timeline[]}} Detail
 * @typedef {{title: string, unit: string, values: Array<?number>}} Curve
 * @typedef {{at_s?: number[], merged: number, curves?: Curve[]}} Readings
 * @typedef {{title: string, heads: string[], rows: string[][]}} Breakdown
 * @typedef {{key: string, name: string, params?: string[], values: Record<string, number>, estimated?: boolean,
 *   best?: boolean, verdict: string, slo?: {met: boolean, limits: ?Limit[]}, facts: Fact[], command?: string,
 *   why?: string[], incidents?: Incident[],
 *   warnings?: Warning[], errors?: {kind: string, count: number, message: string}[],
 *   breakdowns?: Breakdown[],
 *   times?: string[][], detail?: Detail, telemetry?: Readings[], unread?: string[], from_run?: string}} Cell
 * @typedef {{x: string, y: string, title: string, front: number[], limits?: number[]}} Plot
 * @typedef {{name: string, price: string, best?: number, usd?: number}} HostCost
 * @typedef {{key: string, name: string, invalid: number, series?: {name: string, cells: number[]}[], joined: boolean,
 *   latencies?: Plot[], per_user?: Plot, hosts: HostCost[]}} Workload
 * @typedef {{at: number, verdict: 'better' | 'worse', text: string}} Step
 * @typedef {Step & {key: string, name: string}} TrackStep
 * @typedef {{name: string, title: string, unit: string, higher: boolean, points: Array<?number[]>,
 *   main?: boolean, verdicts?: Record<number, 'better' | 'worse'>, steps?: Step[]}} Trend
 * @typedef {{run: number, invalid?: boolean, new_hardware?: boolean}} Measurement
 * @typedef {{key: string, name: string, measurements: Measurement[], trends?: Trend[]}} Track
 * @typedef {{workload: string, sentence: string, details?: string[], caveats?: string[], command?: string,
 *   plan?: string, best?: number}} Answer
 * @typedef {{x: number, y: number, name: string}} Mark
 * @typedef {{name: string, values: {value: string, tried: number, failed: number, change: ?number}[]}} TunedAxis
 * @typedef {{host: string, unit: string, time_unit: string, marks: Record<string, Mark[]>, axes?: TunedAxis[],
 *   failures?: string[], steps: Breakdown}} Tuning
 * @typedef {{title: string, byline: string, simulated?: string, answers: Answer[], searches: string[],
 *   falls?: string[], slos?: string[], swept?: string[], breakdowns?: Breakdown[],
 *   varying: string[], shared: Fact[], hosts: Fact[], figures: Figure[], cells: Cell[], workloads: Workload[],
 *   tunings: Tuning[], latencies: Fact[], statistics: string[],
 *   history?: {runs: Fact[], tracks: Track[], steps?: TrackStep[]}}} Page
 * @typedef {Node | string | false | 0 | null | undefined} Child
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Page} */
const page = {
  answers: [], searches: [], varying: [], shared: [], hosts: [], figures: [], cells: [], workloads: [], tunings: [],
  ...JSON.parse(byId('data').textContent ?? ''),
};
const figures = Object.fromEntries(page.figures.map((f) => [f.name, f]));

// The figures that the scripts know by name.
const requestRate = 'requests_per_s';
const requestCost = 'usd_per_thousand_requests';
const sloPrefix = 'slo_';

/**
 * Makes an element from 'tag.class.class'. Strings become text and never markup, whoever wrote them.
 * @param {string} spec @param {Record<string, any>} properties @param {...(Child | Child[])} children
 */
function el(spec, properties = {}, ...children) {
  const [tag, ...classes] = spec.split('.');
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes.filter(Boolean));
  return fill(element, ...children);
}

/**
 * Replaces an element's children. Falsy ones are left out, so that a child can be written as `condition && child`.
 * @param {HTMLElement} element @param {...(Child | Child[])} children
 */
function fill(element, ...children) {
  const kept = /** @type {(Node | string)[]} */ (children.flat().filter(Boolean));
  element.replaceChildren(...kept);
  return element;
}

const formatsByDecimals = [0, 1, 2, 3, 4, 5, 6].map(
  (n) => new Intl.NumberFormat('en-GB', { minimumFractionDigits: n, maximumFractionDigits: n }));

/** Writes three significant digits, as the terminal does. @param {number} v */
function number(v) {
  if (!v) return formatsByDecimals[0].format(v);
  const exponent = Math.floor(Math.log10(Math.abs(v)));
  const decimals = Math.min(6, Math.max(0, 2 - exponent));
  return formatsByDecimals[decimals].format(v);
}

/** Writes a number that was chosen, such as a tick or a limit, with no padding. @param {number} v */
const exact = (v) => v.toLocaleString('en-GB', { maximumSignificantDigits: 10 });

/** @param {number} n @param {string} noun */
const count = (n, noun) => `${exact(n)} ${noun}${n === 1 ? '' : 's'}`;

/** @param {string} text @param {number} most */
const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** @param {Cell} cell @param {Figure} figure */
function valueText(cell, figure) {
  const v = cell.values[figure.name];
  if (v === undefined) {
    const unpriced = cell.values[requestRate] && !cell.values[requestCost];
    return figure.unit.startsWith('$') && unpriced ? 'unknown' : '–';
  }
  return (cell.estimated && figure.tokens ? '~' : '') + number(v);
}

const styledBadges = ['valid', 'suspect', 'invalid', 'met', 'missed', 'best'];

/** @param {string} word */
const badge = (word) => el(`span.badge.${styledBadges.includes(word) ? word : ''}`, {}, word);

/** @param {Cell} cell */
const verdictBadge = (cell) => badge(cell.verdict || 'not run');

/** @param {{met: boolean}} judged an SLO, or one of its limits */
const metOrMissed = (judged) => (judged.met ? 'met' : 'missed');

/** @param {Cell} cell */
const sloBadge = ({ slo }) => slo && el(`span.badge.${metOrMissed(slo)}`, {}, `SLO ${metOrMissed(slo)}`);

const simulatedNotice = () => page.simulated && el('p.simulated', {}, el('strong', {}, 'Simulated. '), page.simulated);

/** @param {Fact[]} facts */
function factList(facts) {
  return el('dl.facts', {}, facts.flatMap(([name, value]) => [el('dt', {}, name), el('dd', {}, value)]));
}

// All that the reader chooses is kept after the # of the address, so that a link shows the same view.

/** @param {string} name */
const chosen = (name) => new URLSearchParams(location.hash.slice(1)).get(name) ?? '';

// These choices are too small for Back to step through.
const fleeting = ['filter', 'repeat'];

/** @param {string} name @param {string} value '' for none */
function choose(name, value) {
  const all = new URLSearchParams(location.hash.slice(1));
  const closing = name === 'cell' && !value;
  if (closing && history.state?.openedCell) {
    history.back(); // A further step would leave the cell for Back to open again.
    return;
  }
  if (name === 'cell') all.delete('repeat');
  if (value) all.set(name, value);
  else all.delete(name);
  // Assigning an empty hash would scroll to the top.
  if (closing || fleeting.includes(name)) history.replaceState(history.state, '', `#${all}`);
  else history.pushState({ openedCell: name === 'cell' }, '', `#${all}`);
  dispatchEvent(new HashChangeEvent('hashchange'));
}

/** @param {string} label @param {string} name @param {Fact[]} options values and their texts @param {string} value */
function chooser(label, name, options, value) {
  const entries = options.map(([v, text]) => el('option', { value: v }, text));
  const select = /** @type {HTMLSelectElement} */ (el('select', { id: `choose-${name}` }, entries));
  select.value = value;
  select.onchange = () => choose(name, select.value);
  return el('label.chooser', {}, el('span', {}, label), select);
}

/** @param {Cell} cell @param {string} text */
function cellLink(cell, text) {
  const link = el('a', { href: `#${new URLSearchParams({ cell: cell.key })}` }, text);
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    choose('cell', cell.key);
  };
  return link;
}
