// Slow asynchronous I/O under --requests, with no inspector.
'use strict';

const assert = require('node:assert/strict');
const path = require('node:path');
const { describe, test } = require('node:test');

const { markedLines, startLoopscope, startTarget, versions } = require('../support');
const { owned } = require('../support/deployed');
const { finish } = require('../support/inspected');
const { withSlowPeers } = require('../support/slow-peers');
const { unpack } = require('../support/unpack');

const slowCalls = require.resolve('./programs/slow-calls');
const IO_THRESHOLD_MS = 300;
const WEB = '127.0.0.1:8080';
const SECURE_WEB = '127.0.0.1:8443';

/** By the mark of the line that makes the call. */
const expectedCalls = (dir) => ({
  http: { type: 'http', protocol: 'http', method: 'GET', target: `${WEB}/slow-users`, statusCode: 201 },
  reused: { type: 'http', target: `${WEB}/slow-again`, statusCode: 201 },
  release: { type: 'http', target: `${WEB}/slow-release` },
  reset: { type: 'http', target: `${WEB}/slow-reset`, error: 'closed by the peer' },
  https: { type: 'http', protocol: 'https', target: `${SECURE_WEB}/slow-orders`, statusCode: 201 },
  fetch: { type: 'fetch', method: 'POST', target: `${WEB}/slow-carts`, statusCode: 201 },
  laterFetch: { type: 'fetch', method: 'PUT', target: `${WEB}/slow-later`, statusCode: 201 },
  secureFetch: { type: 'fetch', target: `${SECURE_WEB}/slow-prices`, statusCode: 201 },
  connect: { type: 'tcp', target: '127.0.0.1:7001' },
  refused: { type: 'tcp', target: '127.0.0.1:7002', error: 'ECONNREFUSED' },
  reply: { type: 'reply', target: '127.0.0.1:5000' },
  unixReply: { type: 'reply', target: `${dir}/socket` },
  secureReply: { type: 'reply', target: '127.0.0.1:5001' },
  lookup: { type: 'dns', target: 'slow.test' },
  failedLookup: { type: 'dns', target: 'slow-missing.test', error: 'ENOTFOUND' },
  query: { type: 'dns', target: 'slow-query.test' },
  failedQuery: { type: 'dns', target: 'slow-query-missing.test', error: 'ENOTFOUND' },
  open: { type: 'file', method: 'open', target: `${dir}/opened` },
  read: { type: 'file', method: 'read', target: `${dir}/read` },
  endlessRequest: { type: 'http', target: `${WEB}/never`, ongoing: true },
  endlessReply: { type: 'reply', target: '127.0.0.1:5000', ongoing: true },
  endlessOpen: { type: 'file', method: 'open', target: `${dir}/never`, ongoing: true },
});

/** `command` gives loopscope's first arguments, from a folder that it may write. */
async function assertEachCallOnce(t, version, command = () => [], way = 'plain') {
  const { dir, start } = await withSlowPeers(t);
  const target = await start(slowCalls, { version, args: [dir, way], env: { UV_THREADPOOL_SIZE: 16 } });
  const recording = path.join(dir, 'night');
  const options = ['--json', '-d', 60, '--requests', '--io-threshold', IO_THRESHOLD_MS];
  const loopscope = owned(t, startLoopscope([...command(recording), target.pid, ...options]));
  await loopscope.watching();
  const measured = await target.run();
  const report = await finish(loopscope);
  assert.deepEqual(measured.failures, ['ECONNRESET', 'ECONNREFUSED', 'ENOTFOUND', 'ENOTFOUND']);

  const unclaimed = new Set(report.slowIOEvents);
  for (const [mark, fields] of Object.entries(expectedCalls(dir))) {
    const wanted = { error: undefined, ongoing: undefined, ...fields };
    const event = [...unclaimed].find((one) => Object.keys(wanted).every((key) => one[key] === wanted[key]));
    assert.ok(event, `no ${mark} in ${JSON.stringify([...unclaimed])}`);
    assert.deepEqual([mark, event.caller?.url, event.caller?.lineNumber], [mark, slowCalls, markedLines(slowCalls, mark)[0]]);
    unclaimed.delete(event);
  }
  // Neither what waited behind the stall, nor an idle connection, a subscription or a log stream.
  assert.deepEqual([...unclaimed], []);
  assert.doesNotMatch(JSON.stringify(report), /planted/i);
  assert.ok(!report.blockingPatterns.some(({ type }) => type === 'threadpool-saturated'));
  return { report, target, recording };
}

describe('each kind of slow call, with its caller, and nothing else', { concurrency: 2 }, () => {
  for (const version of versions.latest) {
    test(`Node ${version}`, async (t) => {
      const { report, target } = await assertEachCallOnce(t, version);
      assert.equal(report.probe, null);
      assert.doesNotMatch(target.stderr, /Debugger/);
    });
  }

  test('also with --inspect, only once', async (t) => {
    const { report } = await assertEachCallOnce(t, 22, () => ['--inspect']);
    assert.ok(report.probe);
  });

  for (const version of [18, 26]) {
    test(`each span gets its wait, on Node ${version}`, async (t) => {
      const { report } = await assertEachCallOnce(t, version, () => [], 'sdk');
      const calls = report.requests.filter(({ traceId }) => traceId.startsWith('call-'));
      const isWrong = ({ durationMs, breakdown, spans: [{ own }] }) =>
        Math.min(own.ioWaitMs, breakdown.ioWaitMs) < IO_THRESHOLD_MS || own.ioWaitMs > durationMs + 0.1;
      assert.ok(calls.length > 15);
      assert.deepEqual(calls.filter(isWrong).map(({ traceId, verdict, spans }) => [traceId, verdict, spans[0].own.ioWaitMs]), []);
    });
  }

  test('in a recording, which holds no planted secret', async (t) => {
    const { report, recording } = await assertEachCallOnce(t, 24, (dir) => ['record', '-o', dir]);
    const replayed = await startLoopscope(['report', recording, '--json']).report();
    assert.deepEqual(replayed.slowIOEvents, report.slowIOEvents);
    const stored = unpack(recording).join();
    assert.match(stored, /slow-carts/);
    assert.doesNotMatch(stored, /planted/i);
  });
});

test('the probe on new URL() is taken away from a process that parses many', async (t) => {
  const target = owned(t, await startTarget(require.resolve('./programs/many-urls'), { version: 24 }));
  const loopscope = owned(t, startLoopscope([target.pid, '--json', '-d', 60, '--requests']));
  await loopscope.waitForLine(/parses many URLs/, { fd: 2 });
  await target.run();
  await loopscope.interrupt();
  const { stalls } = await loopscope.report();
  const { breakdown, durationMs } = stalls.at(-1);
  assert.ok(breakdown.kernelMs < durationMs / 4, `${breakdown.kernelMs} of ${durationMs} ms in the kernel`);
});
