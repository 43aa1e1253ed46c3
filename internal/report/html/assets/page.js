'use strict';
// The page's data, and what every part of it is built with. The types mirror those of the Go package.

/**
 * @typedef {[string, string]} Fact
 * @typedef {{name: string, title: string, short?: string, unit: string, column?: boolean, tokens?: boolean}} Figure
 * @typedef {{name: string, limit: number, value: ?number, met: boolean}} Limit
 * @typedef {{step_s: number, measured_s: number, in_flight: number[], requests_per_s: number[],
 *   output_tokens_per_s: number[], failures_per_s: number[], wait_ms: Array<?number>}} Timeline
 * @typedef {{percentiles: number[], latency_ms: ?Record<string, number[]>, timelines: ?Timeline[]}} Detail
 * @typedef {{at_s?: number[], merged: number, curves?: {title: string, unit: string, values: Array<?number>}[]}} Readings
 * @typedef {{key: string, name: string, params?: string[], values: Record<string, number>, estimated?: boolean,
 *   best?: boolean, verdict: string, slo?: {met: boolean, limits: ?Limit[]}, facts: Fact[], command?: string,
 *   warnings?: {code: string, verdict: string, message: string, fix: string}[],
 *   errors?: {kind: string, count: number, message: string}[],
 *   detail?: Detail, telemetry?: Readings[], unread?: string[]}} Cell
 * @typedef {{x: string, y: string, title: string, front: number[], limits?: number[]}} Plot
 * @typedef {{key: string, name: string, invalid: number, series?: {name: string, cells: number[]}[], joined: boolean,
 *   latencies?: Plot[], per_user?: Plot, cost: string, hosts: {name: string, price: string, best?: number}[]}} Workload
 * @typedef {{name: string, title: string, unit: string, higher: boolean, points: Array<?number[]>,
 *   main?: boolean, verdicts?: Record<number, 'better' | 'worse'>}} Trend
 * @typedef {{key: string, name: string, visits: {run: number, invalid?: boolean, moved?: boolean}[], trends?: Trend[]}} Track
 * @typedef {{workload: string, sentence: string, caveats?: string[], best?: number}} Answer
 * @typedef {{title: string, byline: string, simulated?: string, answers: Answer[], searches: string[], varying: string[],
 *   shared: Fact[], hosts: Fact[], figures: Figure[], cells: Cell[], workloads: Workload[],
 *   latencies: Fact[], statistics: string[], history?: {runs: Fact[], tracks: Track[]}}} Page
 * @typedef {Node | string | false | 0 | null | undefined} Child
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Page} */
const page = {
  answers: [], searches: [], varying: [], shared: [], hosts: [], figures: [], cells: [], workloads: [],
  ...JSON.parse(byId('data').textContent ?? ''),
};
const figures = Object.fromEntries(page.figures.map((f) => [f.name, f]));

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

/** @param {HTMLElement} element @param {...(Child | Child[])} children */
function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.flat().filter(Boolean)));
  return element;
}

const formats = [0, 1, 2, 3, 4, 5, 6].map((n) => new Intl.NumberFormat('en-GB', { minimumFractionDigits: n, maximumFractionDigits: n }));

/** Three significant digits, as in the terminal. @param {number} v */
const number = (v) => formats[v ? Math.min(6, Math.max(0, 2 - Math.floor(Math.log10(Math.abs(v))))) : 0].format(v);

/** A number that was chosen, such as a tick or a limit, with no padding. @param {number} v */
const exact = (v) => v.toLocaleString('en-GB', { maximumSignificantDigits: 10 });

/** @param {number} n @param {string} noun */
const count = (n, noun) => `${exact(n)} ${noun}${n === 1 ? '' : 's'}`;

/** @param {string} text @param {number} most */
const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** @param {Cell} cell @param {Figure} figure */
function valueText(cell, figure) {
  const v = cell.values[figure.name];
  if (v === undefined) return figure.unit.startsWith('$') && cell.values.requests_per_s && !cell.values.usd_per_thousand_requests ? 'unknown' : '–';
  return (cell.estimated && figure.tokens ? '~' : '') + number(v);
}

/** @param {string} word */
const badge = (word) => el(`span.badge.${['valid', 'suspect', 'invalid', 'met', 'missed', 'best'].includes(word) ? word : ''}`, {}, word);

/** @param {Fact[]} facts */
const factList = (facts) => el('dl.facts', {}, facts.flatMap(([name, value]) => [el('dt', {}, name), el('dd', {}, value)]));

// All that the reader chooses is kept after the # of the address, so that a link shows the same view.

/** @param {string} name */
const chosen = (name) => new URLSearchParams(location.hash.slice(1)).get(name) ?? '';

/** @param {string} name @param {string} value '' for none */
function choose(name, value) {
  const all = new URLSearchParams(location.hash.slice(1));
  if (value) all.set(name, value);
  else all.delete(name);
  // Assigning an empty hash would scroll to the top.
  history.pushState(null, '', `#${all}`);
  dispatchEvent(new HashChangeEvent('hashchange'));
}

/** @param {string} label @param {string} name @param {Fact[]} options values and their texts @param {string} value */
function chooser(label, name, options, value) {
  const select = /** @type {HTMLSelectElement} */ (el('select', { id: `choose-${name}` }, options.map(([v, text]) => el('option', { value: v }, text))));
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
