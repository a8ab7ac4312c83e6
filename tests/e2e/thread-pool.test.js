// A full thread pool is a finding, though the loop is idle.
'use strict';

const assert = require('node:assert/strict');
const path = require('node:path');
const { describe, test } = require('node:test');

const { markedLines, observe, runLoopscope, startLoopscope, startTarget, versions } = require('../support');
const { launchBrowser, openPage } = require('../support/browser');
const { owned, scratchDir } = require('../support/deployed');
const { withSlowPeers } = require('../support/slow-peers');

const poolUsers = require.resolve('./programs/pool-users');
const POOL_SIZE = 2;
const env = { UV_THREADPOOL_SIZE: POOL_SIZE };
const args = ['--requests', '--io-threshold', 100];

const start = async (t, use, options) => owned(t, await startTarget(poolUsers, { args: [use], env, ...options }));
const poolPatterns = (report) => report.blockingPatterns.filter(({ type }) => type === 'threadpool-saturated');

function fullPool(report) {
  assert.equal(poolPatterns(report).length, 1, JSON.stringify(report.blockingPatterns));
  assert.ok(!report.blockingPatterns.some(({ type }) => type === 'healthy'));
  return poolPatterns(report)[0];
}

describe('hashes fill it, and a file waits behind them', () => {
  for (const version of versions.latest) {
    test(`Node ${version}`, async (t) => {
      const { report } = await observe(await start(t, 'hashes', { version }), { args });
      const { evidence, location, suggestion, worstMs } = fullPool(report);
      assert.deepEqual([evidence.operation, evidence.workClass, evidence.poolThreads], ['pbkdf2', 'crypto', POOL_SIZE]);
      assert.equal(location, `${poolUsers}:${markedLines(poolUsers, 'hash')}`);
      assert.ok(evidence.queueLength >= POOL_SIZE && worstMs >= 50, JSON.stringify(evidence));
      assert.match(suggestion, /UV_THREADPOOL_SIZE/);

      const [stat, ...others] = report.slowIOEvents;
      assert.deepEqual([stat.method, stat.target, others], ['stat', poolUsers, []]);
      assert.ok(stat.queuedMs > stat.durationMs / 2, JSON.stringify(stat));
    });
  }
});

test('a recording tells of it in JSON, in the headline and on the page', async (t) => {
  const target = await start(t, 'hashes');
  const [dir, file] = ['night', 'page.html'].map((name) => path.join(scratchDir(t), name));
  const recorder = owned(t, startLoopscope(['record', target.pid, '-o', dir, '--json', ...args]));
  await recorder.watching();
  await target.run();
  await recorder.interrupt();
  const [live, replayed] = [await recorder.report(), await startLoopscope(['report', dir, '--json']).report()];
  assert.deepEqual(fullPool(replayed), fullPool(live));
  assert.deepEqual(replayed.slowIOEvents, live.slowIOEvents);

  const text = (await runLoopscope(['report', dir, '--html', file])).stdout.replace(/\s+/g, ' ');
  assert.match(text, /(POOL FULL|BLOCKED) .* libuv's thread pool was full for .* threadpool-saturated: .* hashPassword .* pbkdf2/);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const page = await openPage(browser, file);
  assert.match(await page.textContent('h1'), /libuv's thread pool was full for/);
  assert.match(await page.textContent('.findings'), /hashPassword.*pbkdf2/s);
  assert.deepEqual(page.problems, []);
});

test('it has been full since before the attach', async (t) => {
  const peers = await withSlowPeers(t);
  const pipe = path.join(peers.dir, 'never');
  for (const version of [18, 26]) {
    const target = await start(t, 'stuck', { version, args: ['stuck', pipe] });
    const report = await startLoopscope([target.pid, '--json', '-d', 0.5, ...args]).report();
    const { evidence, ongoing, culprit } = fullPool(report);
    assert.deepEqual([evidence.filledBy, evidence.queueLength, ongoing, culprit], ['file open (100%)', 1, true, null]);
    const calls = report.slowIOEvents.map((one) => [one.target, one.ongoing, one.startedBeforeAttach]);
    assert.deepEqual(calls, Array(POOL_SIZE + 1).fill([pipe, true, true]));
  }
});

test('lookups queue when they have taken half of it, which --no-io does not hide', async (t) => {
  const peers = await withSlowPeers(t);
  const target = await peers.start(poolUsers, { args: ['lookups'], env: { UV_THREADPOOL_SIZE: 4 } });
  const { report } = await observe(target, { args: [...args, '--no-io'] });
  const { evidence, culprit } = fullPool(report);
  assert.deepEqual([report.slowIOEvents, report.probe], [[], null]);
  assert.doesNotMatch(target.stderr, /Debugger/);
  assert.deepEqual([evidence.workClass, evidence.lookupThreads, evidence.poolThreads], ['dns', 2, 4]);
  assert.deepEqual([culprit.lineNumber], markedLines(poolUsers, 'lookups'));
});

test('a pool that is merely used is no finding', async (t) => {
  const { report } = await observe(await start(t, 'modest'), { args: ['--requests', '-t', 200] });
  assert.deepEqual([poolPatterns(report), report.slowIOEvents], [[], []]);
});
