// The size of the HTML page for a long run, and how long Chromium takes to show it.
// BENCH_PAGE_MINUTES=1 gives a quick run.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const { loopscopePath } = require('../../support');
const { launchBrowser, openPage } = require('../../support/browser');
const { onBothCores } = require('../cores');

const LENGTHS_MIN = (process.env.BENCH_PAGE_MINUTES ?? '1,60').split(',').map(Number);
const OPENINGS = 5;

/** From the start of the navigation until the first frame that has the flame graph in it. */
async function openingMs(browser, file) {
  const page = await openPage(browser, file);
  const drawn = await page.waitForFunction(
    () =>
      globalThis.document.querySelector('.d3-flame-graph-label')?.textContent && performance.now(),
  );
  const ms = await drawn.jsonValue();
  await page.close();
  return ms;
}

async function measure(browser, file, seconds) {
  const longRun = path.join(path.dirname(loopscopePath), 'bench', 'long_run');
  execFileSync(longRun, [String(seconds), '--html', file], { stdio: 'pipe' });
  const times = [];
  while (times.length < OPENINGS) times.push(await openingMs(browser, file));
  const medianMs = times.sort((a, b) => a - b)[Math.floor(OPENINGS / 2)];
  return [`${(fs.statSync(file).size / 1e6).toFixed(1)} MB`, `${(medianMs / 1000).toFixed(2)} s`];
}

async function page() {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-page-'));
  const browser = await onBothCores(launchBrowser);
  const rows = [];
  try {
    for (const minutes of LENGTHS_MIN) {
      const figures = await measure(browser, path.join(folder, 'page.html'), minutes * 60);
      rows.push([`${minutes} min`, ...figures]);
    }
  } finally {
    await browser.close();
    fs.rmSync(folder, { recursive: true });
  }
  return {
    heading: 'The HTML page',
    note:
      'Generated events: a saturated service with a stall every second, and up to 100,000 ' +
      `distinct stacks of 40 frames. The median of ${OPENINGS} openings, until the flame graph ` +
      'is drawn, with Chromium on two cores and with no GPU.',
    columns: ['Run', 'Size', 'Opens in'],
    rows,
  };
}

module.exports = { sections: { page } };
