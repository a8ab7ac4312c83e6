// Real drivers and servers, plain and TLS, pipelined and prepared, on connections older and younger
// than the attach: loopscope counts the calls that the server does, and keeps none of their values.
'use strict';

const assert = require('node:assert/strict');
const { createRequire } = require('node:module');
const { test } = require('node:test');

const { startLoopscope, withTarget } = require('../support');
const { missingDatabase, startDatabase } = require('../support/databases');
const { owned, scratchDir } = require('../support/deployed');
const { unpack } = require('../support/unpack');

const service = require.resolve('../services/tally');
// Only small letters, so that no mask for what looks like a secret hides a leak.
const SECRET = 'swordfish';
const ROW_CNT = 5000;

const pairsIn = (text, pattern) => Object.fromEntries([...text.matchAll(pattern)].map(([, verb, cnt]) => [verb.toUpperCase(), Number(cnt)]));

// A new connection also runs the prepared statement once as it opens.
const sqlCalls = {
  'SELECT … FROM items WHERE name = ?': 4,
  'SELECT … FROM items WHERE id = ?': 80,
  'SELECT … FROM items WHERE id > ? LIMIT ?': 12,
  'prepared statement': 10,
  'INSERT INTO items (…) VALUES (…)': 4,
  'DELETE FROM missing WHERE name = ?': 4,
};

async function withMongodb({ url }, use) {
  const client = await createRequire(service)('mongodb').MongoClient.connect(url);
  return use(client.db()).finally(() => client.close());
}

// `count` asks the server for its own counts, by verb.
const servers = {
  postgres: {
    version: 22,
    args: ['--shared_preload_libraries=pg_stat_statements'],
    setup: `CREATE EXTENSION pg_stat_statements; CREATE TABLE items AS SELECT id, '${SECRET}' AS name FROM generate_series(1, ${ROW_CNT}) id`,
    count: async ({ query }) =>
      pairsIn(await query("SELECT left(query, 6), sum(calls) FROM pg_stat_statements WHERE query ~ 'items' GROUP BY 1"), /(\w+)\|(\d+)/g),
    calls: sqlCalls,
  },
  mariadb: {
    version: 26,
    setup: `CREATE TABLE items (id INT, name MEDIUMTEXT, KEY (id)) SELECT seq AS id, '${SECRET}' AS name FROM seq_1_to_${ROW_CNT}`,
    count: async ({ query }) => pairsIn(await query('SHOW GLOBAL STATUS'), /^Com_(select|insert)\t(\d+)/gm),
    calls: sqlCalls,
  },
  redis: {
    version: 18,
    count: async ({ query }) => pairsIn(await query('INFO commandstats'), /cmdstat_(h?set|get|hgetall|incr):calls=(\d+)/g),
    calls: { 'SET ?': 4, 'HSET user:?': 3200, 'GET ?': 72, 'HGETALL user:?': 8, 'INCR ?': 4 },
  },
  mongodb: {
    version: 20,
    count: async (database) => {
      const { totals } = await withMongodb(database, (db) => db.admin().command({ top: 1 }));
      const { queries, getmore, insert } = totals['shop.items'] ?? {};
      return { FIND: queries?.count, GETMORE: getmore?.count, INSERT: insert?.count };
    },
    calls: {
      'insert items': 4,
      'find items {}': 2,
      'find items {name: ?}': 4,
      'getMore items': 4,
      'find items {id: ?, likes.?: ?}': 80,
      'update items {name: ?}': 4,
    },
  },
};

const sumOf = (calls, field) => calls.reduce((sum, call) => sum + call[field], 0);
const verbOf = ({ statement }) => statement.replace('prepared', 'SELECT').split(' ')[0].toUpperCase();

async function record(t, target) {
  const dir = `${scratchDir(t)}/night`;
  const recorder = owned(t, startLoopscope(['record', target.pid, '-o', dir, '--requests', '--io-threshold', 1, '--json']));
  await recorder.watching();
  await target.run();
  const { stdout, stderr } = await recorder.interrupt();
  return { report: await recorder.report(), kept: [stdout + stderr, unpack(dir).join('')] };
}

async function checkServer(t, kind) {
  const { version, args, setup, count, calls: expected } = servers[kind];
  const database = await startDatabase(kind, { tls: true, args });
  t.after(database.stop);
  if (setup) await database.query(setup);
  const options = { version, args: [kind, database.port, database.tlsPort], env: { PLANTED: SECRET } };
  await withTarget(service, options, async (target) => {
    const before = await count(database);
    const { report, kept } = await record(t, target);
    const after = await count(database);
    const callsOf = (shape) => report.calls.filter(({ statement }) => statement === shape);
    const shapes = Object.keys(expected);

    assert.deepEqual(Object.fromEntries(shapes.map((shape) => [shape, sumOf(callsOf(shape), 'count')])), expected);
    assert.ok(Object.keys(after).length >= 2, JSON.stringify(after));
    for (const [verb, cnt] of Object.entries(after)) {
      assert.equal(sumOf(report.calls.filter((call) => verbOf(call) === verb), 'count'), cnt - (before[verb] ?? 0), verb);
    }
    // The last shape is of the calls that fail, and some reply takes several reads.
    assert.deepEqual(shapes.map((shape) => sumOf(callsOf(shape), 'failed')), shapes.map((shape) => (shape === shapes.at(-1) ? 4 : 0)));
    assert.ok(sumOf(report.calls, 'replyBytes') > 150_000);
    assert.equal(report.requestTotals.malformed, 0);
    for (const text of kept) {
      assert.ok(text.includes(shapes[0].split(' … ').at(-1)));
      assert.equal(text.match(new RegExp(`.{0,80}${SECRET}.{0,80}`, 'i'))?.[0], undefined);
    }
  });
}

test('calls are counted as the server counts them', { concurrency: 2 }, (t) =>
  Promise.all(Object.keys(servers).map((kind) => t.test(kind, { skip: missingDatabase(kind) }, (subtest) => checkServer(subtest, kind)))));
