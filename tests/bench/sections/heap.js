// `loopscope heap` on a large, busy heap, beside a heap snapshot of it; and on a saturated service.
// BENCH_HEAP_MB sets the sizes. All but the first are read once, for their times only.
// BENCH_HEAP_SNAPSHOT=0 leaves out the snapshot, and BENCH_HEAP_SERVICE=0 the service.
'use strict';

const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');

const { startLoopscope, withTarget } = require('../../support');
const { onTargetCore } = require('../cores');
const { asLoss, mean, meanRatio, median, trimmedMean } = require('../statistics');
const { ask, measureThroughput, withPausedTarget, withTwins, workloads } = require('../workloads');
const { peakRssMb, withSnapshotFile } = require('./snapshot');

const sessions = require.resolve('../workloads/sessions');

const SIZES_MB = (process.env.BENCH_HEAP_MB ?? '1024,4096').split(',').filter(Boolean).map(Number);
const RUN_COUNT = 2;
const PAIRS = 400;
const BLOCK_PAIRS = 20;
const WINDOW_MS = 40;
const REST_MS = 4000;
const SNAPSHOT_PATIENCE_MS = 30_000;
const PATIENCE_MS = 600_000;
// Each twin works for half of the time, so this is the default's six seconds.
const TWIN_RUN_S = 12;
const TWIN_RUN_COUNT = 4;

const seconds = (ms) => `${(ms / 1000).toFixed(2)} s`;
const isRunning = ({ process: child }) => child.exitCode === null && child.signalCode === null;

/** Gives the action's result, with its length and the target's gaps meanwhile. */
async function during(target, action) {
  await ask(target, 'gap');
  const startMs = performance.now();
  const result = await action();
  const elapsedMs = performance.now() - startMs;
  return { ...result, ...(await ask(target, 'gap')), elapsedMs };
}

async function takeCensus(pid) {
  const loopscope = startLoopscope(['heap', pid, '--json']);
  const [peakMb] = await Promise.all([peakRssMb(loopscope), loopscope.wait({ timeoutMs: PATIENCE_MS })]);
  const report = await loopscope.report();
  if (!report.message.includes('`leaked`') || !report.grows) throw new Error(`the leak was missed: ${report.message}`);
  return { peakMb, report };
}

/**
 * A shared machine's speed swings by a tenth within seconds, so loopscope is stopped and continued
 * in quick turns. With --once it reads all the time. A collection spoils a few pairs, which are cut.
 */
async function lossWhileReading(target, pairCount) {
  const logs = [];
  while (logs.length < pairCount) {
    const loopscope = startLoopscope(['heap', target.pid, '--once', '--json']);
    const speedAfter = async (signal) => {
      loopscope.process.kill(signal);
      return (await measureThroughput(target, WINDOW_MS, {})).value;
    };
    try {
      await loopscope.waitForLine(/^Reading the heap/, { fd: 2 });
      while (logs.length < pairCount) {
        const [off, on] = [await speedAfter('SIGSTOP'), await speedAfter('SIGCONT')];
        if (!isRunning(loopscope)) break;
        logs.push(Math.log(on / off));
      }
    } finally {
      await loopscope.kill();
    }
  }
  const blocks = [];
  while (logs.length) blocks.push(Math.exp(trimmedMean(logs.splice(0, BLOCK_PAIRS))));
  return asLoss(meanRatio(blocks));
}

async function censusRow(target, runCount, pairCount) {
  const rest = await during(target, () => sleep(REST_MS));
  const runs = [];
  while (runs.length < runCount) runs.push(await during(target, () => takeCensus(target.pid)));
  const middle = (pick) => seconds(median(runs.map(pick)));
  const longest = (field) =>
    `${Math.round(Math.max(...runs.map((run) => run[field])))} ms (${Math.round(rest[field])} at rest)`;
  const { bytes, count } = runs[0].report;
  return [
    `\`heap\`: ${Math.round(bytes / 2 ** 20)} MB, ${(count / 1e6).toFixed(0)} M objects`,
    middle(({ report }) => report.walkMs),
    middle(({ report }) => report.traceMs),
    middle(({ elapsedMs }) => elapsedMs),
    longest('longestGapMs'),
    longest('longestPauseMs'),
    pairCount ? await lossWhileReading(target, pairCount) : '',
    `${Math.max(...runs.map(({ peakMb }) => peakMb)).toFixed(0)} MB`,
  ];
}

/** Asks until an answer is late. The pause may take minutes, so it is cut short, with the target. */
async function longestSilenceMs(target, loopscope) {
  let longestMs = 0;
  while (isRunning(loopscope) && longestMs < SNAPSHOT_PATIENCE_MS) {
    const startMs = performance.now();
    const answer = ask(target, 'mark').catch(() => new Promise(() => {}));
    await Promise.race([answer, sleep(SNAPSHOT_PATIENCE_MS + 1, null, { ref: false })]);
    longestMs = Math.max(longestMs, performance.now() - startMs);
    await sleep(WINDOW_MS);
  }
  return longestMs;
}

function snapshotRow(target) {
  return withSnapshotFile(async (file) => {
    const loopscope = startLoopscope([target.pid, '-d', 1, '--heap-snapshot', file, '--force-snapshot']);
    try {
      const ms = await longestSilenceMs(target, loopscope);
      if (loopscope.process.exitCode) throw loopscope.failure('took no snapshot');
      const gap = ms < SNAPSHOT_PATIENCE_MS ? seconds(ms) : `Over ${SNAPSHOT_PATIENCE_MS / 1000} s`;
      return ['`--heap-snapshot` of the same', '', '', '', gap, '', '100%', ''];
    } finally {
      await Promise.all([target.kill(), loopscope.kill()]);
    }
  });
}

async function twinLogs(watched, other) {
  const window = (twin) => twin.working(() => measureThroughput(twin, WINDOW_MS, { neverStops: true }));
  const loopscope = startLoopscope(['heap', watched.pid, '-d', TWIN_RUN_S, '--json']);
  const logs = [];
  try {
    while (isRunning(loopscope)) logs.push(Math.log((await window(watched)).value / (await window(other)).value));
    const { allocationSites } = await loopscope.report();
    if (!allocationSites.length) throw loopscope.failure('sampled no allocation');
    return logs;
  } finally {
    await loopscope.kill();
  }
}

/** The twins change roles, which cancels what sets them apart. Short blocks keep the probes' first seconds from being cut. */
async function serviceRow([first, second]) {
  const blocks = [];
  for (let run = 0; run < TWIN_RUN_COUNT; run += 2) {
    const rounds = [await twinLogs(first, second), await twinLogs(second, first)];
    while (rounds.every((logs) => logs.length >= BLOCK_PAIRS / 2)) {
      blocks.push(Math.exp(mean(rounds.map((logs) => trimmedMean(logs.splice(0, BLOCK_PAIRS / 2))))));
    }
  }
  return [`\`heap\`: ${workloads.express.title}`, ...Array(5).fill(''), asLoss(meanRatio(blocks)), ''];
}

const availableMb = () => Number(/^MemAvailable:\s*(\d+)/m.exec(fs.readFileSync('/proc/meminfo', 'utf8'))[1]) / 1024;

async function heap({ version, pairs = PAIRS }) {
  const rows = [];
  for (const [index, sizeMb] of SIZES_MB.entries()) {
    if (availableMb() < sizeMb * 1.5) {
      rows.push([`${sizeMb} MB: skipped, for want of memory`, ...Array(7).fill('')]);
      continue;
    }
    // The second saves the full collections on the way there.
    const flags = [`--max-old-space-size=${sizeMb * 4}`, `--initial-old-space-size=${sizeMb * 2}`];
    const options = { version, args: [sizeMb], flags, wrapper: onTargetCore };
    await withTarget(sessions, options, async (target) => {
      while (!(await ask(target, 'fill')).isFull);
      rows.push(await (index ? censusRow(target, 1, 0) : censusRow(target, RUN_COUNT, Math.max(pairs, 4 * BLOCK_PAIRS))));
      if (!index && process.env.BENCH_HEAP_SNAPSHOT !== '0') rows.push(await snapshotRow(target));
    });
  }
  if (process.env.BENCH_HEAP_SERVICE !== '0') {
    rows.push(await withTwins((use) => withPausedTarget(workloads.express, version, use), serviceRow));
  }
  return {
    heading: '`loopscope heap`',
    note:
      'The large targets compute, read their heaps at random and leak 2 MB a second; their loss is that while loopscope reads. ' +
      "The service's is over a whole run, with the allocation probes. With 95% confidence intervals.",
    columns: [
      'Tool',
      'Census',
      'Trace',
      'Whole answer',
      'Longest gap outside collections',
      'Longest collection',
      'Throughput lost',
      "loopscope's peak RSS",
    ],
    rows,
  };
}

module.exports = { sections: { heap } };
