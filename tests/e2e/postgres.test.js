// The real pg package in front of a real PostgreSQL: whose query was slow?
'use strict';

const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');

const { markedLines, runLoopscope } = require('../support');
const { scratchDir } = require('../support/deployed');
const { finish, newNetwork } = require('../support/inspected');
const { startPostgres } = require('../support/databases');
const { askShop, chargesOf, queriesMs, shop, sum } = require('../support/shop');
const { unpack } = require('../support/unpack');

const SLACK_MS = 10;

/** By trace id. The requests of each round are made at once. */
const rounds = [
  { alone: '/own/q250,q30,t30' },
  { slow: '/pooled/q250', chain: '/own/q40,q40,q40' },
  // More than the pool has connections. Those that sleep hand theirs on to another's long query.
  {
    ownSleeper: '/own/q40,t300,q20',
    pooledSleeper: '/pooled/q60,t300,q20',
    pooledHeir: '/pooled/q250,q20',
    ownHeir: '/own/q250,q20',
  },
];
const paths = Object.assign({}, ...rounds);

async function recordShop(t, network, port, { version, sdk }) {
  const dir = path.join(scratchDir(t), 'night');
  const target = await network.start({ script: shop, version, args: [port, sdk ? 'sdk' : 'plain', 2] });
  const options = ['--requests', '--slow', 0, '--io-threshold', 200, '--json'];
  const recorder = network.loopscope(['record', target.pid, '-o', dir, ...options]);
  await recorder.watching();
  if (sdk) await askShop(t, network, target, { lease: '/leased/t0' });
  const awaited = {};
  for (const round of rounds) Object.assign(awaited, await askShop(t, network, target, round));
  return { dir, awaited, report: await finish(recorder) };
}

function assertCharges(t, { report, awaited }, peer, sdk) {
  for (const [id, times] of Object.entries(awaited)) {
    const request = report.requests.find(({ traceId }) => traceId === id);
    const { spans, verdict } = request;
    const { waitedMs, wrongMs } = chargesOf(request, peer, times);
    t.diagnostic(`${id}: ${verdict}`);
    assert.ok(wrongMs < SLACK_MS, `${id} is charged another's wait: ${verdict}`);

    // A loop that loses its CPU as it writes is said to be queued, though its query is out.
    const queuedMs = sum(request.parts.filter(({ kind }) => kind === 'queue').map(({ durationMs }) => durationMs));
    assert.ok(waitedMs + queuedMs > sum(queriesMs(paths[id])) - SLACK_MS, `${id}: ${verdict}`);
    if (!sdk) continue;

    // The span of a query that a pool sends as it hands a connection on is known only if an answer follows.
    const knownMs = id in rounds[2] ? queriesMs(paths[id]).at(-1) : sum(queriesMs(paths[id]));
    const spanMs = (name) => sum(spans.filter((span) => span.name === name).map(({ own }) => own.ioWaitMs));
    assert.ok(spanMs('query') > (id === 'ownHeir' ? sum(queriesMs(paths[id])) : knownMs) - SLACK_MS, JSON.stringify(spans));
    assert.ok(spans.every(({ own, durationMs }) => own.ioWaitMs < durationMs + SLACK_MS), JSON.stringify(spans));
    assert.equal(spanMs('pause'), 0);
  }
}

test('a slow query is listed, and charged to the request that made it', { concurrency: 2 }, async (t) => {
  const network = await newNetwork(t);
  const port = await startPostgres(t, network);
  const peer = `127.0.0.1:${port}`;

  const check = async (subtest, how) => {
    const { dir, report, awaited } = await recordShop(subtest, network, port, how);
    const slow = report.slowIOEvents;
    assert.ok(slow.length >= 4 && slow.every(({ type, target }) => type === 'reply' && target === peer), JSON.stringify(slow));
    const callers = new Set(slow.map(({ caller }) => caller.package ?? caller.lineNumber));
    assert.deepEqual(callers, new Set(['query', 'pooled'].map((mark) => markedLines(shop, mark)[0])));
    assertCharges(subtest, { report, awaited }, peer, how.sdk);

    const { stdout } = await runLoopscope(['trace', dir, 'slow']);
    assert.match(stdout.replace(/\s+/g, ' '), RegExp(`\\d{3} ms waiting for ${peer}`));
    assert.doesNotMatch(unpack(dir).join(), /planted/i);
  };
  const ways = [{ version: 18 }, { version: 26 }, { version: 20, sdk: true }, { version: 24, sdk: true }];
  const title = ({ version, sdk }) => `Node ${version}${sdk ? ', with the SDK' : ''}`;
  await Promise.all(ways.map((how) => t.test(title(how), (subtest) => check(subtest, how))));
});
