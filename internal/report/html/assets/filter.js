// The filter of the table of cells.

// One of these words is part of another, so each stands only for itself.
const outcomeWords = ['valid', 'suspect', 'invalid', 'met', 'missed'];

/** Returns the whole words that find a cell. @param {Cell} cell */
function termsOf(cell) {
  const terms = [
    ...page.shared.map(([name, value]) => `${name}=${value}`),
    ...page.varying.map((name, i) => `${name}=${cell.params?.[i]}`),
    ...cell.params ?? [],
    cell.name,
    cell.verdict,
    cell.slo ? metOrMissed(cell.slo) : '',
  ];
  return terms.join(' ').toLowerCase().split(/\s+/);
}

const termsByCell = new Map(page.cells.map((cell) => [cell, termsOf(cell)]));

/**
 * Returns the cells that have every word of a filter. A word may be part of a longer one, unless it is an outcome,
 * a number or NAME=VALUE.
 * @param {string} filter
 */
function filteredCells(filter) {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  function has(/** @type {string[]} */ terms, /** @type {string} */ word) {
    const whole = outcomeWords.includes(word) || /=.|^[\d.]+$/.test(word);
    return whole ? terms.includes(word) : terms.some((term) => term.includes(word));
  }
  return new Set(page.cells.filter((cell) => words.every((word) => has(termsByCell.get(cell) ?? [], word))));
}

function filterBox() {
  const input = /** @type {HTMLInputElement} */ (
    el('input', { id: 'filter', type: 'search', placeholder: 'Filter', ariaLabel: 'Filter the cells' }));
  input.oninput = () => choose('filter', input.value);
  return input;
}
