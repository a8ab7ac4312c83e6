// Span trees, through the SDK and through OpenTelemetry.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { observe, root, runLoopscope, startLoopscope, startTarget, withTarget } = require('../support');
const { favoured, owned, scratchDir } = require('../support/deployed');

const traced = path.join(__dirname, 'programs', 'traced.js');
const args = ['--requests', '--slow', 0];
const TRACE_COUNT = 100;
const TOLERANCE = 0.1;
const MEDIAN_TOLERANCE = 0.04;
const UNLUCKY_SPANS_MAX = 12;

const start = (t, way, scenario, options) =>
  startTarget(traced, { args: [way, scenario], wrapper: favoured, ...options }).then((target) =>
    owned(t, target),
  );

/** Has the program run until the SDK has seen a lease come or go. */
async function untilHooked(target, wanted) {
  while ((await target.run()).hooked !== wanted);
}

/** Checks the trees, and gives each span with the cost that the program measured for it. */
function checkTraces(report, costs, count) {
  assert.equal(report.requests.length, count);
  return report.requests.flatMap(({ path: name, spans: [top, ...spans] }) => {
    const [index] = name.match(/\d+/);
    const shape = spans.map((span) => `${span.depth} ${span.name}`);
    assert.deepEqual(shape, [`1 outer ${index}`, `2 inner ${index}`, `1 side ${index}`]);
    const sumMs = spans.reduce((sum, { own }) => sum + own.cpuMs, top.own.cpuMs);
    assert.ok(Math.abs(top.total.cpuMs - sumMs) < 0.01, `${top.total.cpuMs} is not ${sumMs}`);
    return spans.map(({ name, own }) => ({ name, own, known: costs[name] }));
  });
}

function errorOf({ own: { cpuMs }, known }) {
  return Math.max(cpuMs / known.mostMs - 1, 1 - cpuMs / known.leastMs, 0);
}

/** A hypervisor may take a millisecond where the program cannot see it, so a few spans may be off. */
async function assertAccurate(t, measure) {
  const { report, measured } = await measure();
  const spans = checkTraces(report, measured.costs, TRACE_COUNT).sort((a, b) => errorOf(b) - errorOf(a));
  const [worst, median] = [0, spans.length / 2].map((rank) => errorOf(spans[rank]));
  t.diagnostic(`errors of CPU time: median ${(100 * median).toFixed(1)}%, worst ${(100 * worst).toFixed(1)}%`);
  const wrong = spans.filter((span) => errorOf(span) > TOLERANCE);
  assert.ok(median <= MEDIAN_TOLERANCE && wrong.length <= UNLUCKY_SPANS_MAX, JSON.stringify(wrong));
}

test('100 interleaved traces through the SDK', (t) =>
  assertAccurate(t, async () => {
    const run = await observe(await start(t, 'sdk', 'interleave', { version: 18 }), { args });
    for (const one of run.report.requests) assert.equal(one.traceId, one.path.replace(' ', '-'));
    return run;
  }));

test("100 requests through OpenTelemetry's http instrumentation", (t) =>
  assertAccurate(t, async () => {
    const target = await start(t, 'otel', 'serve', { version: 26 });
    const idOf = (index) => String(index).padStart(32, 'a');
    const get = (_, index) =>
      fetch(`http://127.0.0.1:${target.ready.port}/jobs/${index}`, {
        headers: { traceparent: `00-${idOf(index)}-00f067aa0ba902b7-01` },
      });
    const load = () => Promise.all(Array.from({ length: TRACE_COUNT }, get));
    const run = await observe(target, { args, during: () => load().then(() => target.run()) });
    for (const { traceId, sdkTraceId, path: name } of run.report.requests) {
      assert.deepEqual([traceId, sdkTraceId], [idOf(name.split('/')[2]), undefined]);
    }
    return run;
  }));

test('waits, allocation, failures and strays, in a recording', async (t) => {
  const target = await start(t, 'sdk', 'mixed', { version: 22 });
  const dir = path.join(scratchDir(t), 'recording');
  const recorder = owned(t, startLoopscope(['record', target.pid, '-o', dir, ...args]));
  await recorder.waitForLine(/^(Watching|Recording) /, { fd: 2 });
  await target.run();
  await recorder.interrupt();

  const report = JSON.parse((await runLoopscope(['report', dir, '--json'])).stdout);
  const [{ traceId, spans }] = report.requests;
  const named = Object.fromEntries(spans.map((span) => [span.name, span]));
  const { lock, hoard, refused, forgotten } = named;
  assert.equal(traceId, '4bf92f3577b34da6a3ce929d0e0e4736');
  assert.ok(lock.own.lockWaitMs > 35 && lock.own.cpuMs < 10, JSON.stringify(lock));
  assert.ok(hoard.own.gcMs > 0 && spans[0].total.gcMs >= hoard.own.gcMs, JSON.stringify(hoard));
  const allocated = (span) => span.own.estimatedAllocatedBytes;
  assert.ok(allocated(hoard) > 10 * allocated(lock), JSON.stringify([hoard, lock]));
  assert.deepEqual([refused.failed, forgotten.unfinished, spans[0].failed], [true, true, false]);
  assert.deepEqual(report.requestTotals.spans, {
    started: 8,
    unfinished: 1,
    orphans: 1,
    overLimit: 0,
    lostRecords: 0,
  });

  const { stdout } = await runLoopscope(['trace', dir, traceId]);
  assert.match(stdout, /^ +Spans +start +length +CPU .*\n +trace .*\n +lock /m);
  assert.match(stdout, /^ +GET \/cart +\d/m);
  assert.match(stdout, /^ +refused .*\s+failed$/m);
});

test('in a worker, for two loopscopes at once', async (t) => {
  const target = await start(t, 'otel', 'worker', { version: 20 });
  const outer = await observe(target, { args, during: () => observe(target, { args }) });
  for (const { report } of [outer, outer.measured]) {
    checkTraces(report, outer.measured.measured.costs, 5);
    assert.notEqual(report.requests[0].tid, target.pid);
  }
});

test('as another user, under a read-only root, with its own pids and clock', async (t) => {
  const dir = scratchDir(t);
  const copies = ['sdk', 'tests/support/program.js', path.relative(root, traced)];
  for (const name of copies) fs.cpSync(path.join(root, name), path.join(dir, name), { recursive: true });
  const wrapper = ([node, ...rest]) => [
    ...['unshare', '--pid', '--mount-proc', '--time', '--monotonic', 86_400, '--kill-child'],
    ...['sh', '-c', 'exec 7<"$0"; mount -o remount,bind,ro / && exec "$@"', node],
    ...['setpriv', '--reuid=nobody', '--regid=nogroup', '--clear-groups', '/proc/self/fd/7', ...rest],
  ];
  const options = { args: ['sdk', 'few'], version: 24, wrapper, cwd: dir };
  const { report, measured } = await withTarget(path.join(dir, copies[2]), options, (target) =>
    observe(target, { args }),
  );
  checkTraces(report, measured.costs, 5);
});

test('hooks are on only under a lease, which lapses when loopscope is killed', async (t) => {
  const target = await start(t, 'sdk', 'hooks');
  assert.equal((await target.run()).hooked, false);
  const loopscope = owned(t, startLoopscope([target.pid, '-d', 60, ...args]));
  await untilHooked(target, true);
  await loopscope.kill();
  await untilHooked(target, false);
});

test('a process that is recording still ends by itself', async (t) => {
  const target = await start(t, 'sdk', 'hooks');
  const loopscope = owned(t, startLoopscope([target.pid, '-d', 60, ...args]));
  await untilHooked(target, true);
  target.process.kill('SIGUSR2');
  assert.equal((await target.wait()).status, 0);
  assert.equal((await loopscope.wait()).status, 2);
});

test('a wrong call of the SDK shows the right one', () => {
  const { span, trace } = require('../../sdk');
  assert.throws(() => trace(() => {}), /^TypeError: .* write trace\(id, \(\) => /);
  assert.throws(() => span(() => {}), /^TypeError: .* write span\('name', \(\) => /);
  assert.throws(() => span('a', Promise.resolve()), /^TypeError: .* not a promise; write span/);
});
