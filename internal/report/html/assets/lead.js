// The top of the page, which answers the question, and its foot, which has the cells' parts and the set-up.

const answersShown = 3;

function drawLead() {
  const answers = page.answers.map(answerBlock);
  const searches = page.searches.map((text) => el('p.answer.sentence', {}, text));
  fill(byId('lead'),
    el('h1', {}, page.title),
    el('p.byline', {}, [page.byline, cellCounts()].filter(Boolean).join(' · ')),
    simulatedNotice(),
    folded((page.slos ?? []).map((text) => el('p.slo', {}, el('strong', {}, 'SLO: '), text)), 'SLOs'),
    (page.falls ?? []).map((text) => el('p.warning', {}, text)),
    folded(searches, 'searches'),
    folded(answers, page.tunings.length ? 'hosts' : 'workloads'),
    !answers.length && !searches.length && el('p.answer.sentence', {}, 'No cell was measured.'));
}

/** Counts the cells, and those of them that cannot be trusted. */
function cellCounts() {
  const counts = [count(page.cells.length, 'cell')];
  for (const verdict of ['suspect', 'invalid']) {
    const n = page.cells.filter((cell) => cell.verdict === verdict).length;
    if (n) counts.push(`${exact(n)} ${verdict}`);
  }
  const carried = page.cells.filter((cell) => cell.from_run).length;
  if (carried) counts.push(`${exact(carried)} from earlier runs`);
  return counts.join(', ');
}

/** Keeps a long list from pushing the charts out of sight. @param {HTMLElement[]} blocks @param {string} what */
function folded(blocks, what) {
  if (blocks.length <= answersShown + 1) return blocks;
  const rest = blocks.slice(answersShown);
  const withCaveats = rest.filter((block) => block.querySelector('.caveats')).length;
  let summary = `${rest.length} more ${what}`;
  if (withCaveats) summary += `, ${withCaveats} with caveats`;
  return [...blocks.slice(0, answersShown), el('details', {}, el('summary', {}, summary), rest)];
}

/** @param {Answer} answer */
function answerBlock(answer) {
  const best = page.cells[answer.best ?? -1];
  return el(`div.answer.${best ? '' : 'none'}.${page.answers.length > 1 ? 'several' : ''}`, {},
    answer.workload && el('p.workload', {}, answer.workload),
    el('p.sentence', {}, linkName(answer.sentence, best)),
    answer.details && el('ul.details', {}, answer.details.map((text) => el('li', {}, text))),
    answer.caveats && el('ul.caveats', {}, answer.caveats.map((text) => el('li', {}, text))),
    answer.command && el('pre', {}, answer.command),
    answer.plan && el('pre', {}, answer.plan));
}

/** Turns the cell's name in an answer's sentence into a link. @param {string} sentence @param {Cell} [cell] */
function linkName(sentence, cell) {
  if (!cell?.name) return [sentence];
  const found = sentence.indexOf(` is ${cell.name}`);
  if (found < 0) return [sentence];
  const start = found + ' is '.length;
  return [sentence.slice(0, start), cellLink(cell, cell.name), sentence.slice(start + cell.name.length)];
}

function drawParts() {
  fill(byId('parts'), (page.breakdowns ?? []).map(breakdownCard));
}

function drawSetup() {
  const cards = [
    page.shared.length && card('Shared by every cell', factList(page.shared)),
    page.hosts.length && card('Hosts', factList(page.hosts)),
  ].filter(Boolean);
  fill(byId('setup'), cards.length && [el('h2', {}, 'Set-up'), el('div.pair', {}, cards)]);
}
