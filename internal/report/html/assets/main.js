// Draws each part of the page, and again when a choice that it depends on changes.

/** @type {{draw: () => void, choices: string[], drawn?: string}[]} */
const parts = [
  { draw: drawTuning, choices: ['tuned'] },
  { draw: drawHistory, choices: ['history', 'metrics'] },
  { draw: drawTradeoffs, choices: ['workload', 'latency'] },
  { draw: buildTable(), choices: ['sort'] },
  { draw: drawCell, choices: ['cell', 'repeat'] },
];
const dark = matchMedia('(prefers-color-scheme: dark)');

function draw() {
  const focused = document.activeElement;
  for (const part of parts) {
    // A canvas does not follow the style sheet, so the colour scheme is one more choice.
    const state = JSON.stringify([dark.matches, ...part.choices.map(chosen)]);
    if (state !== part.drawn) part.draw();
    part.drawn = state;
  }
  drawCharts();
  // Drawing may have replaced the element that had the focus.
  if (focused?.id && !focused.isConnected) document.getElementById(focused.id)?.focus({ preventScroll: true });
}

drawLead();
drawSetup();
draw();
addEventListener('hashchange', draw);
dark.addEventListener('change', draw);
