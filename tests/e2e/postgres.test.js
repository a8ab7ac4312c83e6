// The real pg package in front of a real PostgreSQL: whose query was slow?
'use strict';

const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');

const { Child, markedLines, overlapMs, runLoopscope } = require('../support');
const { owned, scratchDir } = require('../support/deployed');
const { finish, newNetwork } = require('../support/inspected');
const { startPostgres } = require('../support/postgres');
const { unpack } = require('../support/unpack');

const shop = require.resolve('./programs/postgres-shop');
const SLACK_MS = 10;

const CLIENT = `
  const [port, ...pairs] = process.argv.slice(1);
  const ask = ([id, path]) => new Promise((resolve) =>
    http.get({ host: '127.0.0.1', port, path, headers: { 'x-request-id': id } }, (answer) =>
      answer.on('data', (body) => resolve([id, JSON.parse(body)]))));
  Promise.all(pairs.map((pair) => ask(pair.split('='))))
    .then((answers) => console.log(JSON.stringify(Object.fromEntries(answers))));`;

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

const sum = (numbers) => numbers.reduce((total, one) => total + one, 0);
const queriesMs = (id) => paths[id].match(/(?<=q)\d+/g).map(Number);

/** Gives the times in which each awaited the database, by its own account. */
async function request(t, network, { ready }, round) {
  const pairs = Object.entries(round).map((pair) => pair.join('='));
  const client = owned(t, new Child([...network.wrapper, process.execPath, '-e', CLIENT, ready.port, ...pairs]));
  assert.equal((await client.wait()).status, 0, client.stderr);
  return JSON.parse(client.stdout);
}

async function recordShop(t, network, port, { version, sdk }) {
  const dir = path.join(scratchDir(t), 'night');
  const target = await network.start({ script: shop, version, args: [port, sdk ? 'sdk' : 'plain'] });
  const options = ['--requests', '--slow', 0, '--io-threshold', 200, '--json'];
  const recorder = network.loopscope(['record', target.pid, '-o', dir, ...options]);
  await recorder.watching();
  if (sdk) await request(t, network, target, { lease: '/leased/t0' });
  const awaited = {};
  for (const round of rounds) Object.assign(awaited, await request(t, network, target, round));
  return { dir, awaited, report: await finish(recorder) };
}

function assertCharges(t, { report, awaited }, peer, sdk) {
  for (const [id, times] of Object.entries(awaited)) {
    const { parts, spans, verdict } = report.requests.find(({ traceId }) => traceId === id);
    const waits = parts.filter(({ what }) => what === peer);
    const waitedMs = sum(waits.map(({ durationMs }) => durationMs));
    const trueMs = sum(waits.flatMap((wait) => times.map((time) => Math.max(overlapMs(wait, time), 0))));
    t.diagnostic(`${id}: ${verdict}`);
    assert.ok(waitedMs - trueMs < SLACK_MS, `${id} is charged another's wait: ${verdict}`);

    // Whose query a pool sends as it hands a connection on is known only if an answer follows.
    const knownMs = id in rounds[2] ? queriesMs(id).at(-1) : sum(queriesMs(id));
    assert.ok(waitedMs > knownMs - SLACK_MS, `${id}: ${verdict}`);
    if (!sdk) continue;
    const spanMs = (name) => sum(spans.filter((span) => span.name === name).map(({ own }) => own.ioWaitMs));
    assert.ok(spanMs('query') > (id === 'ownHeir' ? sum(queriesMs(id)) : knownMs) - SLACK_MS, JSON.stringify(spans));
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
    // Never the line that gave the connection back.
    const callers = slow.map(({ caller }) => caller.package ?? caller.lineNumber);
    assert.deepEqual(new Set(callers), new Set([...markedLines(shop, 'query'), 'pg']));
    assertCharges(subtest, { report, awaited }, peer, how.sdk);

    const { stdout } = await runLoopscope(['trace', dir, 'slow']);
    assert.match(stdout.replace(/\s+/g, ' '), RegExp(`\\d{3} waiting for ${peer}`));
    assert.doesNotMatch(unpack(dir).join(), /planted|pg_sleep/i);
  };
  const ways = [{ version: 18 }, { version: 26 }, { version: 20, sdk: true }, { version: 24, sdk: true }];
  const title = ({ version, sdk }) => `Node ${version}${sdk ? ', with the SDK' : ''}`;
  await Promise.all(ways.map((how) => t.test(title(how), (subtest) => check(subtest, how))));
});
