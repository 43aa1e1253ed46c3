// Draws each part of the page, and again when a choice that it depends on changes.

/** @type {{draw: () => void, choices: string[], drawn?: string}[]} */
const parts = [
  { draw: drawTuning, choices: ['tuned'] },
  { draw: drawHistory, choices: ['history', 'metrics'] },
  { draw: drawSweeps, choices: ['swept'] },
  { draw: drawTradeoffs, choices: ['workload', 'latency'] },
  { draw: buildTable(), choices: ['sort', 'filter'] },
  { draw: drawCell, choices: ['cell', 'repeat'] },
];
const dark = matchMedia('(prefers-color-scheme: dark)');

function draw() {
  const focused = document.activeElement;
  for (const part of parts) {
    // A canvas does not follow the style sheet, so the colour scheme is one more choice.
    const state = JSON.stringify([colour('text'), ...part.choices.map(chosen)]);
    if (state !== part.drawn) part.draw();
    part.drawn = state;
  }
  addSaveButtons();
  drawCharts();
  // Drawing may have replaced the element that had the focus.
  if (focused?.id && !focused.isConnected) document.getElementById(focused.id)?.focus({ preventScroll: true });
}

/** Draws the page in one of the style sheet's special looks, or in its own again. @param {string} look */
function drawAs(look) {
  document.documentElement.className = look;
  draw();
  for (const drawn of Object.values(Chart.instances)) drawn.resize();
}

drawLead();
drawParts();
drawSetup();
draw();
addEventListener('hashchange', draw);
dark.addEventListener('change', draw);
// A chart cannot follow its card while the browser lays the paper out, so the page takes the paper's width first.
addEventListener('beforeprint', () => drawAs('light paper'));
addEventListener('afterprint', () => drawAs(''));
