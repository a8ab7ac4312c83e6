// Stalls against the program's own clock, and how densely they are sampled.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { test } = require('node:test');
const { setTimeout: sleep } = require('node:timers/promises');

const { assertBreakdownAddsUp } = require('../incidents/judge');
const { endOf, majorOf, observe, overlapping, stallDuring, versions, withTarget } = require('../support');

const turns = require.resolve('../incidents/references/turns');
const idle = require.resolve('../incidents/programs/idle');
// A high priority keeps other load from stretching the turns.
const wrapper = ['nice', '-n', '-10'];

/** A collection that V8 runs as a task is rightly part of a turn, but the program cannot time it. */
const withoutGcTasks = (version) => [
  majorOf(version) > 18 ? '--no-minor-gc-task' : '--no-scavenge-task',
  '--no-incremental-marking-task',
  '--no-memory-reducer',
];

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];
const observeTurns = (version, lengthsMs, options) =>
  withTarget(turns, { version, args: lengthsMs, wrapper }, (target) => observe(target, options));

for (const version of versions.latest) {
  test(`every stall is found, within 1 ms of hrtime, on Node ${version}`, async (t) => {
    const lengthsMs = [52, 10, 55, 60, 20, 75, 52, 100, 5, 55, 150, 60, 10, 80];
    const options = { version, flags: withoutGcTasks(version), args: lengthsMs, wrapper };
    const { report, measured } = await withTarget(turns, options, (target) => {
      // Now nothing preempts the loop's thread between the edge of a turn and that of its callback.
      execFileSync('chrt', ['--fifo', '--pid', '1', String(target.pid)]);
      return observe(target);
    });
    const long = measured.spans.filter(({ durationMs }) => durationMs >= 50);
    const stalls = long.map((span) => stallDuring(report, span));
    assert.equal(new Set(stalls).size, long.length, 'each turn is a stall of its own');
    stalls.forEach(assertBreakdownAddsUp);

    const errorsMs = long.map((span, index) => {
      const stall = stalls[index];
      const pair = JSON.stringify({ span, startMs: stall.startMs, durationMs: stall.durationMs });
      assert.ok(stall.startMs <= span.startMs + 1 && endOf(stall) >= endOf(span) - 1, pair);
      return Math.max(
        Math.abs(stall.startMs - span.startMs),
        Math.abs(stall.durationMs - span.durationMs),
      );
    });
    t.diagnostic(`the errors in ms are ${errorsMs.map((ms) => ms.toFixed(2)).join(', ')}`);
    // A pause of the machine between the edge of a turn and its callback rightly lengthens that one stall.
    assert.ok(errorsMs.filter((errorMs) => errorMs > 1).length <= 1, errorsMs.join(', '));

    for (const span of measured.spans.filter(({ durationMs }) => durationMs < 25)) {
      const stall = overlapping(report.stalls, span);
      assert.ok(
        !stall || stall.breakdown.runQueueMs > 20,
        `a short turn is ${JSON.stringify(stall)}`,
      );
    }
  });
}

test('a stall just over the threshold has dozens of samples, which account for its time', async () => {
  const { report, measured } = await observeTurns(22, Array(7).fill(55));
  const stalls = measured.spans.map((span) => stallDuring(report, span));
  const samples = stalls.map((stall) => stall.samples);
  assert.ok(median(samples) >= 24, `the stalls have ${samples.join(', ')} samples`);
  const inJavaScript = stalls.map(
    ({ breakdown, durationMs }) => breakdown.jsMs / (durationMs - breakdown.runQueueMs),
  );
  assert.ok(median(inJavaScript) >= 0.7, `JavaScript's shares are ${inJavaScript.join(', ')}`);
});

test('a sleeping loop is not sampled', async () => {
  const during = () => sleep(500);
  const { report } = await withTarget(idle, {}, (target) => observe(target, { during }));
  assert.equal(report.quality.samples, 0);
  assert.ok(report.loops[0].utilization < 0.01, `utilization is ${report.loops[0].utilization}`);
});

test('short turns are counted, and give the utilization and percentiles', async () => {
  const { report, measured } = await observeTurns(24, Array(30).fill(20));
  const [{ utilization, turns: seen }] = report.loops;
  const lengthsMs = measured.spans.map(({ durationMs }) => durationMs);
  const busy = lengthsMs.reduce((sum, ms) => sum + ms) / report.window.durationMs;
  // The program's messages to the test are in no span, and neither is a wait for a CPU in them.
  const near = utilization > busy - 0.05 && utilization < busy + 0.2;
  assert.ok(near, `utilization is ${utilization}, not ${busy}`);
  assert.ok(seen.count >= lengthsMs.length, `${seen.count} turns`);
  assert.ok(seen.maxMs >= Math.max(...lengthsMs) - 1, `the longest turn is ${seen.maxMs} ms`);
  assert.ok(
    seen.p90Ms >= 15 && seen.p90Ms <= seen.p99Ms && seen.p99Ms <= seen.maxMs,
    JSON.stringify(seen),
  );
});

test('--sample-rate samples short turns at that rate', async () => {
  const args = ['--sample-rate', 2000];
  const { report } = await observeTurns(22, Array(50).fill(4), { args });
  const { samples } = report.quality;
  assert.ok(samples >= 200 && samples <= 600, `200 ms of turns have ${samples} samples`);
});
