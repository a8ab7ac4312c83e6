// `loopscope heap` on a large, busy heap, beside a heap snapshot of it.
// BENCH_HEAP_MB sets the sizes. A snapshot is taken only of the first, and not with BENCH_HEAP_SNAPSHOT=0.
'use strict';

const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');

const { startLoopscope, withTarget } = require('../../support');
const { onTargetCore } = require('../cores');
const { asLoss, meanRatio, median } = require('../statistics');
const { ask } = require('../workloads');
const { peakRssMb, takeSnapshot, withSnapshotFile } = require('./snapshot');

const sessions = require.resolve('../workloads/sessions');

const SIZES_MB = (process.env.BENCH_HEAP_MB ?? '1024,4096').split(',').map(Number);
const RUN_COUNT = 8;
const REST_MS = 4000;
const PATIENCE_MS = 600_000;

const seconds = (ms) => `${(ms / 1000).toFixed(2)} s`;

/** Gives the action's result, with the target's speed and its longest gap meanwhile. */
async function during(target, action) {
  await ask(target, 'gap');
  const start = await ask(target, 'mark');
  const result = await action();
  const end = await ask(target, 'mark');
  const elapsedMs = end.nowMs - start.nowMs;
  return { ...result, ...(await ask(target, 'gap')), elapsedMs, speed: (end.count - start.count) / elapsedMs };
}

async function takeCensus(pid) {
  const loopscope = startLoopscope(['heap', pid, '--json']);
  const [peakMb] = await Promise.all([peakRssMb(loopscope), loopscope.wait({ timeoutMs: PATIENCE_MS })]);
  const report = await loopscope.report();
  if (!report.message.includes('`leaked`') || !report.grows) throw new Error(`the leak was missed: ${report.message}`);
  return { peakMb, report };
}

/** Each run is set against the rests before and after it. */
async function censusRow(target, runCount) {
  const rest = () => during(target, () => sleep(REST_MS));
  const rests = [await rest()];
  const runs = [];
  while (runs.length < runCount) {
    runs.push(await during(target, () => takeCensus(target.pid)));
    rests.push(await rest());
  }
  const ratios = runs.map(({ speed }, index) => speed / Math.sqrt(rests[index].speed * rests[index + 1].speed));
  const middle = (pick) => seconds(median(runs.map(pick)));
  const longestGap = (windows) => `${Math.round(Math.max(...windows.map(({ longestGapMs }) => longestGapMs)))} ms`;
  const { bytes, count } = runs[0].report;
  return [
    `\`heap\`: ${Math.round(bytes / 2 ** 20)} MB, ${(count / 1e6).toFixed(0)} M objects`,
    middle(({ report }) => report.walkMs),
    middle(({ report }) => report.traceMs),
    middle(({ elapsedMs }) => elapsedMs),
    `${longestGap(runs)} (${longestGap(rests)} at rest)`,
    asLoss(meanRatio(ratios)),
    `${Math.max(...runs.map(({ peakMb }) => peakMb)).toFixed(0)} MB`,
  ];
}

async function snapshotRow(target) {
  const { elapsedMs, longestGapMs, peakMb } = await withSnapshotFile((file) =>
    during(target, () => takeSnapshot(target.pid, file, [])),
  );
  return ['`--heap-snapshot` of the same', '', '', seconds(elapsedMs), seconds(longestGapMs), '', `${peakMb.toFixed(0)} MB`];
}

const availableMb = () => Number(/^MemAvailable:\s*(\d+)/m.exec(fs.readFileSync('/proc/meminfo', 'utf8'))[1]) / 1024;

async function heap({ version, pairs: runCount = RUN_COUNT }) {
  const rows = [];
  for (const sizeMb of SIZES_MB) {
    if (availableMb() < sizeMb * 1.5) {
      rows.push([`${sizeMb} MB: skipped, for want of memory`, ...Array(6).fill('')]);
      continue;
    }
    const options = { version, args: [sizeMb], flags: [`--max-old-space-size=${sizeMb * 4}`], wrapper: onTargetCore };
    await withTarget(sessions, options, async (target) => {
      rows.push(await censusRow(target, Math.max(runCount, 2)));
      if (rows.length === 1 && process.env.BENCH_HEAP_SNAPSHOT !== '0') rows.push(await snapshotRow(target));
    });
  }
  return {
    heading: '`loopscope heap`',
    note: `The target computes, reads its heap at random and leaks 2 MB a second. Times are medians of ${runCount} runs.`,
    columns: ['Tool', 'Census', 'Trace', 'Whole answer', "Target's longest gap", 'Throughput lost', "loopscope's peak RSS"],
    rows,
  };
}

module.exports = { sections: { heap } };
