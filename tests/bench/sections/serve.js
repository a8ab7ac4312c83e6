// How soon `loopscope serve` shows its first page, from a cold start over long recordings.
// BENCH_SERVE_MB=10 gives a quicker run.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const { root } = require('../../support');
const { launchBrowser } = require('../../support/browser');
const { shardsOf, startServer } = require('../../support/served');
const { onBothCores } = require('../cores');
const { median } = require('../statistics');
const { grow, recordSource } = require('./recordings');

const RECORDINGS = 200;
const LONG_MB = Number(process.env.BENCH_SERVE_MB ?? 200);
const STARTS = 5;
const PATIENCE_MS = 600_000;

/** The first page reads the shards at each end, so a cold start needs files of their own. */
function multiply(source, dir, { isLong }) {
  const shards = shardsOf(source);
  const own = [];
  for (let copy = 0; copy < RECORDINGS; copy++) {
    const folder = path.join(dir, `host-${copy % 20}`, `run-${copy}`);
    fs.mkdirSync(folder, { recursive: true });
    for (const name of shards) {
      const isEnd = !isLong && (name === shards[0] || name === shards.at(-1));
      (isEnd ? fs.copyFileSync : fs.linkSync)(path.join(source, name), path.join(folder, name));
      if (isEnd) own.push(path.join(folder, name));
    }
  }
  execFileSync('sync', ['--file-system', dir]);
  return own;
}

function evict(files) {
  const script = 'for file; do dd if="$file" iflag=nocache count=0 status=none; done';
  execFileSync('sh', ['-c', script, 'sh', ...files]);
}

/** Seconds from the start of the server until the list is drawn, and if asked until it is full. */
async function timeStart(browser, dir, { untilFull }) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  const startMs = performance.now();
  const server = await startServer(dir);
  const secondsUntil = async (selector, text) => {
    await page.waitForFunction(
      ([css, part]) => globalThis.document.querySelector(css)?.textContent.includes(part),
      [selector, text],
      { timeout: PATIENCE_MS },
    );
    return (performance.now() - startMs) / 1000;
  };
  try {
    await page.goto(server.url, { waitUntil: 'commit' });
    const first = await secondsUntil('.recordings', `Show all ${RECORDINGS}`);
    if (!untilFull) return { first };
    const full = await secondsUntil('.overview[aria-busy=false]', '');
    const status = fs.readFileSync(`/proc/${server.process.pid}/status`, 'utf8');
    return { first, full, peakMb: status.match(/^VmHWM:\s*(\d+)/m)[1] / 1000 };
  } finally {
    await page.close();
    await server.kill();
  }
}

async function measure(browser, title, source, { isLong }) {
  const dir = `${source}-fleet`;
  const files = multiply(source, dir, { isLong });
  const runs = [];
  while (runs.length < STARTS) {
    evict(files);
    runs.push(await timeStart(browser, dir, { untilFull: !isLong && runs.length === STARTS - 1 }));
  }
  const firsts = runs.map(({ first }) => first);
  const { full, peakMb } = runs.at(-1);
  return [
    title,
    `${median(firsts).toFixed(2)} s, at most ${Math.max(...firsts).toFixed(2)} s`,
    ...(isLong ? ['', ''] : [`${full.toFixed(1)} s`, `${Math.round(peakMb)} MB`]),
  ];
}

async function measureAll(scratch, settings) {
  const [source, short, long] = ['source', 'short', 'long'].map((name) => path.join(scratch, name));
  await recordSource(source, settings, 1);
  grow(scratch, source, [[long, LONG_MB]]);
  fs.cpSync(path.join(root, 'tests', 'recordings', 'version-1'), short, { recursive: true });
  return onBothCores(async () => {
    const browser = await launchBrowser();
    try {
      return [
        await measure(browser, 'Under a minute each', short, { isLong: false }),
        await measure(browser, `${LONG_MB} MB each`, long, { isLong: true }),
      ];
    } finally {
      await browser.close();
    }
  });
}

async function serve(settings) {
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-serve-'));
  try {
    return {
      heading: '`serve`',
      note:
        `${RECORDINGS} copies of a recording. The time runs from the start of the server until ` +
        `Chromium has listed them all, on the same two cores; the median of ${STARTS} starts. ` +
        'Before each, the short ones leave the page cache. The long ones are links to the same ' +
        'cached shards, and their findings, which are being read meanwhile, are not awaited. ' +
        "Memory is the server's peak RSS, without the processes that read.",
      columns: ['Recordings', 'First page', 'All findings', 'Memory'],
      rows: await measureAll(scratch, settings),
    };
  } finally {
    fs.rmSync(scratch, { recursive: true });
  }
}

module.exports = { sections: { serve } };
