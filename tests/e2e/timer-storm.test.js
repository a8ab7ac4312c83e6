// A timer that fires without pause is a finding, and a loop that is only busy is none.
'use strict';

const assert = require('node:assert/strict');
const { describe, test } = require('node:test');

const { markedLines, observe, startLoopscope, withTarget } = require('../support');
const { favoured, scratchDir } = require('../support/deployed');

const program = require.resolve('./programs/timers');

const stormsOf = ({ blockingPatterns }) => blockingPatterns.filter(({ type }) => type === 'timer-storm');
const withTimers = (kind, version, use) => withTarget(program, { args: [kind], version, wrapper: favoured }, use);

async function watch(kind, version, engine) {
  const { report } = await withTimers(kind, version, (target) => observe(target, { args: ['--engine', engine] }));
  return report;
}

function assertStorm(report, kind, functionName) {
  const [storm, ...more] = stormsOf(report);
  assert.deepEqual(more, []);
  assert.notEqual(report.state, 'healthy');
  assert.deepEqual(
    [storm?.culprit?.functionName, storm?.culprit?.lineNumber],
    [functionName, markedLines(program, kind)[0]],
    JSON.stringify(storm ?? report.loops),
  );
  // The ptrace engine's few stacks of short turns may all miss the warning.
  if (report.engine === 'ebpf') assert.equal(storm.evidence.delay, kind === 'overflow' ? 'out of range' : undefined);
  assert.match(storm.suggestion, /delay/);
}

describe('a storm', { concurrency: 2 }, () => {
  for (const [kind, functionName, version, engine] of [
    ['overflow', 'renewLease', 26, 'ebpf'],
    ['overflow', 'renewLease', 18, 'ptrace'],
    ['missing', 'pollQueue', 24, 'ebpf'],
    ['missing', 'pollQueue', 20, 'ptrace'],
  ]) {
    test(`of ${kind} delays is named, on Node ${version} with ${engine}`, async () =>
      assertStorm(await watch(kind, version, engine), kind, functionName));
  }
});

test('thousands of overflowed intervals are a storm, though their turns are few', async () =>
  assert.equal(stormsOf(await watch('crowd', 18, 'ebpf')).length, 1));

test('a recording has the storm too', (t) =>
  withTimers('missing', 22, async (target) => {
    const dir = `${scratchDir(t)}/run`;
    const live = await startLoopscope(['record', target.pid, '-o', dir, '-d', 1.5, '--json']).report();
    const replayed = await startLoopscope(['report', dir, '--json']).report();
    assertStorm(replayed, 'missing', 'pollQueue');
    assert.deepEqual(stormsOf(replayed), stormsOf(live));
  }));

describe('no storm', { concurrency: 2 }, () => {
  for (const [kind, version, engine] of [
    ['server', 22, 'ebpf'],
    ['animation', 18, 'ptrace'],
    ['batch', 26, 'ebpf'],
    ['staggered', 24, 'ebpf'],
  ]) {
    test(`is seen in the ${kind}, on Node ${version} with ${engine}`, async () => {
      const report = await watch(kind, version, engine);
      assert.ok(report.loops[0].turns.count > 100, 'the loop was seen to work');
      assert.deepEqual(stormsOf(report), []);
    });
  }
});
