// What all charts share.

/** @typedef {{type: string, data: {labels?: string[], datasets: any[]}, options: any, plugins?: any[]}} Config */

// A shape and its rotation go with each colour, so that a reader needs only one of the two.
const shapes = [
  ['circle', 0], ['rect', 0], ['triangle', 0], ['rectRot', 0], ['triangle', 180], ['triangle', 90], ['triangle', 270],
];

/** @param {string} name a variable of the style sheet */
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** Returns the style of the i-th of at most seven series. @param {number} i */
function seriesStyle(i) {
  const own = colour(`series-${i}`);
  const [pointStyle, rotation] = shapes[i];
  return { borderColor: own, backgroundColor: own, pointStyle, rotation, clip: false, borderWidth: 1.75 };
}

/** @type {Map<HTMLCanvasElement, Config>} */
const undrawn = new Map();

/**
 * Returns the place of a chart that drawCharts will draw.
 * @param {string} id @param {string} label @param {Config} config @param {() => Rows} rows its figures, for CSV
 */
function chart(id, label, config, rows = () => pointRows(config)) {
  const canvas = /** @type {HTMLCanvasElement} */ (el('canvas', { id, role: 'img', ariaLabel: label }));
  undrawn.set(canvas, config);
  // Chart.js rewrites the config that it is given, so a picture starts from a copy.
  saveable.set(id, { config: { ...config, options: { ...config.options } }, rows });
  return el('div.chart', {}, canvas);
}

/** Draws the new charts, which can be measured once they are in the page, and frees those that have left it. */
function drawCharts() {
  Object.assign(Chart.defaults, {
    animation: false,
    maintainAspectRatio: false,
    locale: 'en-GB',
    color: colour('muted'),
    borderColor: colour('grid'),
  });
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  for (const drawn of Object.values(Chart.instances)) {
    if (!drawn.canvas.isConnected) drawn.destroy();
  }
  for (const [canvas, config] of undrawn) new Chart(canvas, config);
  undrawn.clear();
}

/** @param {string} title with its unit @param {Record<string, any>} more */
function axis(title, more = {}) {
  return {
    type: 'linear',
    beginAtZero: true,
    title: { display: true, text: title },
    border: { display: false },
    grid: { color: colour('grid') },
    ticks: { maxTicksLimit: 7, maxRotation: 0, includeBounds: false, callback: exact },
    ...more,
  };
}

/**
 * Returns an axis that is logarithmic where the values span so much that the small ones would merge.
 * @param {string} title @param {string} unit @param {number[]} values
 */
function latencyAxis(title, unit, values) {
  const least = Math.min(...values);
  const most = Math.max(...values);
  const logarithmic = least > 0 && most > 25 * least;
  if (!logarithmic) return axis(`${title} (${unit})`, { grace: '8%', min: 0, suggestedMax: most });

  const steps = most > 1000 * least ? [1] : [1, 2, 5];
  return axis(`${title} (${unit}, log scale)`, {
    type: 'logarithmic',
    beginAtZero: false,
    min: least / 1.4,
    max: most * 1.4,
    ticks: { callback: exact },
    afterBuildTicks(/** @type {any} */ scale) {
      scale.ticks = logTicks(scale.min, scale.max, steps);
    },
  });
}

/**
 * Returns a tick at those multiples of each power of ten.
 * @param {number} min @param {number} max @param {number[]} steps
 */
function logTicks(min, max, steps) {
  const ticks = [];
  for (let power = Math.floor(Math.log10(min)); 10 ** power <= max; power++) {
    for (const step of steps) {
      const value = step * 10 ** power;
      if (value >= min && value <= max) ticks.push({ value });
    }
  }
  return ticks;
}

/**
 * Returns a plugin that draws labelled, dashed lines across a chart, at values of one axis.
 * @param {'x' | 'y'} along @param {{at: number, text: string}[]} lines @param {string} lineColour
 */
function referenceLines(along, lines, lineColour) {
  return {
    id: 'referenceLines',
    lines,
    beforeDatasetsDraw(/** @type {any} */ { ctx, chartArea: area, scales }) {
      ctx.save();
      ctx.strokeStyle = lineColour;
      ctx.fillStyle = lineColour;
      ctx.lineWidth = 1.25;
      ctx.textAlign = 'right';
      ctx.font = `600 11px ${Chart.defaults.font.family}`;
      ctx.setLineDash([5, 4]);
      for (const { at, text } of lines) {
        const p = scales[along].getPixelForValue(at);
        const [x0, y0, x1, y1] = along === 'y' ? [area.left, p, area.right, p] : [p, area.top, p, area.bottom];
        ctx.beginPath();
        ctx.moveTo(x0, y0);
        ctx.lineTo(x1, y1);
        ctx.stroke();
        ctx.fillText(text, x1 - 4, y0 - 6);
      }
      ctx.restore();
    },
  };
}

/**
 * Returns a plugin that shades stretches of the x axis. A short one is still wide enough to see.
 * @param {{from: number, to: number}[]} bands @param {string} bandColour
 */
function shadedBands(bands, bandColour) {
  return {
    id: 'shadedBands',
    bands,
    beforeDatasetsDraw(/** @type {any} */ { ctx, chartArea: area, scales }) {
      ctx.save();
      ctx.fillStyle = bandColour;
      ctx.globalAlpha = 0.15;
      for (const { from, to } of bands) {
        const left = scales.x.getPixelForValue(from);
        ctx.fillRect(left, area.top, Math.max(3, scales.x.getPixelForValue(to) - left), area.height);
      }
      ctx.restore();
    },
  };
}

/** @param {string} title @param {...(Child | Child[])} children */
const card = (title, ...children) => el('figure.card', {}, el('h3', {}, title), ...children);

/** @param {...(string | false | 0 | undefined)} sentences */
const note = (...sentences) => el('p.note', {}, sentences.filter(Boolean).join(' '));
