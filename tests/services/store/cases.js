// Plants each fault of server.js under load, and checks what loopscope says of it.
'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const http = require('node:http');
const { setTimeout: sleep } = require('node:timers/promises');

const { markedLines, startLoopscope, withTarget } = require('../../support');
const { missingDatabase, startDatabase } = require('../../support/databases');
const { metricsUrlOf, scrapeWith } = require('../../support/metrics');
const { WebClient, favoured } = require('../../support/web-client');

const ORDER_IDS = Array.from({ length: 30 }, (_, index) => index + 1);
const CLIENTS = 12;
const HEALTH_PAUSE_MS = 100;
// Summed over the waiting clients: a second and a half or more, by when idle connections show.
const POOL_WAIT_SECONDS = 1.5 * CLIENTS;
// Whatever else runs on the machine causes these.
const MACHINE_CAUSES = ['cpu-starved', 'cpu-throttled', 'paging'];

const TABLES = `CREATE TABLE orders (id int PRIMARY KEY); CREATE TABLE items (id int PRIMARY KEY, order_id int, name text);
  INSERT INTO orders VALUES (${ORDER_IDS.join('),(')}); INSERT INTO items SELECT id, id, 'sock' FROM orders`;

async function withMongo({ url }, use) {
  const { MongoClient } = require('mongodb');
  const client = await new MongoClient(url).connect();
  try {
    return await use(client.db());
  } finally {
    await client.close();
  }
}

/** Stands in for another service. */
async function startBackend() {
  const server = http.createServer(async ({ url }, response) => {
    if (url === '/report') await sleep(40);
    response.end(JSON.stringify(url === '/stock' ? 'x'.repeat(200_000) : ORDER_IDS));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${server.address().port}`, stop };
}

/** `served` is the server's own count of the calls whose statements match `counted`. */
const SERVERS = {
  postgres: {
    args: ['--shared_preload_libraries=pg_stat_statements'],
    fill: (db) => db.query(`CREATE EXTENSION pg_stat_statements; ${TABLES}`),
    counted: /items/,
    served: (db) => db.query(`SELECT coalesce(sum(calls), 0) FROM pg_stat_statements WHERE query ~* '^select .* from "?items'`),
  },
  mariadb: {
    fill: (db) => db.query(TABLES),
    counted: /^SELECT/,
    served: async (db) => (await db.query("SHOW GLOBAL STATUS LIKE 'Com_select'")).split('\t')[1],
  },
  redis: {
    args: ['--enable-debug-command', 'local'],
    async fill(db) {
      await db.query(`rpush orders ${ORDER_IDS.join(' ')}`);
      await db.query(`mset ${ORDER_IDS.map((id) => `item:${id} sock`).join(' ')}`);
    },
    counted: /^GET /,
    served: async (db) => (await db.query('info commandstats')).match(/cmdstat_get:calls=(\d+)/)?.[1] ?? 0,
  },
  mongodb: {
    args: ['--setParameter=enableTestCommands=1'],
    fill: (server) =>
      withMongo(server, async (db) => {
        await db.collection('orders').insertMany(ORDER_IDS.map((_id) => ({ _id })));
        await db.collection('items').insertMany(ORDER_IDS.map((orderId) => ({ orderId, name: 'sock' })));
        await (await db.createCollection('news', { capped: true, size: 4096 })).insertOne({});
      }),
    prepare(server, { path }) {
      const [command, blockTimeMS] = path === '/search' ? ['aggregate', 400] : ['count', 40];
      const data = { failCommands: [command], blockConnection: true, blockTimeMS };
      return withMongo(server, (db) => db.admin().command({ configureFailPoint: 'failCommand', mode: 'alwaysOn', data }));
    },
    counted: /^find /,
    served: (server) => withMongo(server, async (db) => (await db.admin().serverStatus()).metrics.commands.find.total),
  },
  http: { start: startBackend },
};

// An HTTP call's request is known only while that is alone, and a slow one is no query.
const NOT_OF_HTTP = ['N+1', 'concurrent N+1', 'N+1, mended', 'slow query', 'slow query, mended', 'old leak', 'deadlock'];

/** `states` has the poolState of a fault, where that is not the usual one. */
const DRIVERS = {
  pg: { server: 'postgres' },
  sequelize: { server: 'postgres', framework: 'fastify' },
  knex: { server: 'postgres' },
  mysql2: { server: 'mariadb', framework: 'fastify' },
  typeorm: { server: 'mariadb' },
  ioredis: { server: 'redis', states: { 'small pool': 'held', 'old leak': 'silent' }, without: ['deadlock'] },
  mongodb: { server: 'mongodb', framework: 'fastify', states: { leak: 'listening' }, without: ['old leak', 'deadlock'] },
  agent: { server: 'http', without: NOT_OF_HTTP },
  undici: { server: 'http', without: NOT_OF_HTTP },
};

/**
 * `mark` ends the line that must be the culprit. Without a `type`, there must be no finding. Without
 * `rounds`, the load goes on until the pool has been full for long. An old fault's requests all hang
 * since before the attach, and only health checks go on.
 */
const FAULTS = {
  'N+1': { path: '/orders', rounds: 2, poolSize: 4, type: 'n-plus-one', mark: 'repeats', isCounted: true },
  'concurrent N+1': { path: '/orders-at-once', rounds: 2, type: 'n-plus-one', mark: 'repeats', isCounted: true },
  'N+1, mended': { path: '/orders-mended', rounds: 10 },
  'slow query': { path: '/search', rounds: 1, poolSize: 3, type: 'slow-query', mark: 'slow' },
  'slow query, mended': { path: '/search-mended', rounds: 10, poolSize: 3 },
  'small pool': { path: '/report', poolSize: 2, type: 'pool-exhausted', state: 'busy', mark: 'waits' },
  'small pool, mended': { path: '/report', rounds: 30, poolSize: CLIENTS },
  leak: { path: '/reserve', poolSize: 5, type: 'pool-exhausted', state: 'leaked', mark: 'takes' },
  'old leak': { path: '/reserve', poolSize: 5, type: 'pool-exhausted', state: 'leaked', mark: 'takes', isOld: true },
  deadlock: { path: '/transfer', poolSize: 3, type: 'pool-exhausted', state: 'deadlocked', mark: 'takes another' },
  'leak, mended': { path: '/reserve-mended', rounds: 10, poolSize: 5 },
};

const missingServer = (kind) => !SERVERS[kind].start && missingDatabase(kind);

/** The caller stops it. */
async function startServer(kind) {
  const { start, args, fill } = SERVERS[kind];
  if (start) return start();
  // A server that other load starves is rightly called slow.
  const db = await startDatabase(kind, { args, network: { wrapper: favoured } });
  await fill(db).catch(async (error) => {
    await db.stop();
    throw error;
  });
  return db;
}

/** Each round's requests are made at once. */
async function callInRounds(client, path, roundCount, count = CLIENTS) {
  for (let round = 0; round < roundCount; round++) {
    const responses = await Promise.all(Array.from({ length: count }, () => client.call(`GET ${path}`)));
    assert.deepEqual(responses.filter(({ status }) => status !== 200), []);
  }
}

/** Keeps clients calling until loopscope has seen the pool full for long. Some may hang for good. */
async function fillPool(client, path, metricsUrl, pauseMs = 0) {
  let isBusy = true;
  const callOn = async () => {
    while (isBusy) await client.call(`GET ${path}`).then(() => sleep(pauseMs));
  };
  for (let number = 0; number < CLIENTS; number++) callOn().catch(() => {});
  try {
    await scrapeWith(metricsUrl, 1, 'pool_waiting');
    await scrapeWith(metricsUrl, POOL_WAIT_SECONDS, 'pool_wait_seconds_total');
  } finally {
    isBusy = false;
  }
}

/**
 * Gives the report, and for a counted fault the server's own count. With `recordTo`, it is a run of
 * `loopscope record`.
 */
async function plant(db, driver, faultName, { version, recordTo } = {}) {
  const { server, framework = 'express' } = DRIVERS[driver];
  const fault = FAULTS[faultName];
  const { path, poolSize = 10, rounds, isCounted, isOld } = fault;
  const served = async () => (isCounted ? Number(await SERVERS[server].served(db)) : 0);
  const options = { version, args: [driver, db.url, poolSize, framework], wrapper: favoured };
  const mode = recordTo ? ['record', '-o', recordTo, '--slow', 0] : ['--watch', '--metrics', 0];
  await SERVERS[server].prepare?.(db, fault);
  return withTarget(require.resolve('./server'), options, async (target) => {
    const client = new WebClient(target.ready.port);
    // So that the connections are older than the attach, and the code has been loaded.
    await callInRounds(client, '/home', 1);
    await callInRounds(client, isOld ? path : '/reserve-mended', 1, poolSize);
    if (isOld) for (let number = 0; number < CLIENTS; number++) client.call(`GET ${path}`).catch(() => {});
    // Whatever hangs has arrived by the time that this has its response.
    await client.call('GET /health');
    const before = await served();
    const loopscope = startLoopscope([...mode, target.pid, '--requests', '--json'], { wrapper: favoured });
    try {
      const metricsUrl = !recordTo && (await metricsUrlOf(loopscope));
      await loopscope.watching();
      if (rounds) await callInRounds(client, path, rounds);
      else if (isOld) await fillPool(client, '/health', metricsUrl, HEALTH_PAUSE_MS);
      else await fillPool(client, path, metricsUrl);
      const { status, stdout, stderr } = await loopscope.interrupt();
      assert.equal(status, 0, stderr);
      const report = JSON.parse(recordTo ? stdout : stdout.trim().split('\n').at(-1));
      return { report, served: (await served()) - before };
    } finally {
      await loopscope.kill();
    }
  });
}

/** Throws unless the fault is the one finding, at its line. A busy machine may add stalls. */
function check({ report, served }, driver, faultName, { allowsStalls } = {}) {
  const { server, states } = DRIVERS[driver];
  const { type, mark, state, path, rounds, isCounted } = FAULTS[faultName];
  const findings = report.blockingPatterns.filter(
    (one) => ![...MACHINE_CAUSES, 'healthy'].includes(one.type) && !(allowsStalls && one.worstStallId),
  );
  const told = findings.map((one) => `${one.type} at ${one.location}: ${one.message}`).join('\n') || report.headline;
  assert.deepEqual(findings.map((one) => one.type), type ? [type] : [], told);
  if (!type) {
    assert.equal(report.requestTotals.count, rounds * CLIENTS);
    return;
  }

  const [{ location, evidence, routes }] = findings;
  const file = require.resolve(`./${driver}`);
  assert.equal(location, `${file}:${markedLines(file, mark)[0]}`, told);
  if (state) assert.equal(evidence.poolState, states?.[faultName] ?? state, told);
  if (faultName === 'leak' && server !== 'http' && evidence.poolState === 'leaked') {
    assert.equal(evidence.caller?.lineNumber, markedLines(file, 'uses last')[0], told);
  }
  if (!isCounted) return;
  assert.deepEqual([evidence.callsPerRequest, routes[0].route], [ORDER_IDS.length, path], told);
  const calls = report.calls.filter(({ statement }) => SERVERS[server].counted.test(statement));
  assert.equal(calls.reduce((sum, { count }) => sum + count, 0), served, "the count is not the server's own");
}

module.exports = { DRIVERS, FAULTS, check, missingServer, plant, startServer };
