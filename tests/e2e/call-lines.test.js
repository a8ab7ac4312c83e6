// Real drivers and ORMs under concurrent load: does each call get its own request, and its line?
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');

const { markedLines, startLoopscope, withTarget } = require('../support');
const { missingDatabase, startDatabase } = require('../support/databases');
const { WebClient } = require('../support/web-client');

const service = require.resolve('../services/drivers');
// Of the requests that are made at once. Each has a count of its own, so a mix-up shows.
const CALL_CNTS = [11, 14, 17, 20, 23, 26];
const WORD_OF = { ioredis: 'GET', pipelined: 'STRLEN', redis: 'EXISTS' };

const plain = ({ port }) => ({ host: '127.0.0.1', port });
const secure = ({ tlsPort }) => ({ host: '127.0.0.1', port: tlsPort, tls: true });
const local = ({ socket }) => ({ path: socket });

// By server: each Node major that is used, with its ways and how they connect. TLS comes first:
// after a burst of plain calls, its probe takes a moment to return.
const plans = {
  postgres: { 18: { knex: secure, pg: plain, forked: plain, subclass: plain }, 26: { pg: secure, mixed: plain, sequelize: plain, typeorm: plain } },
  mariadb: { 20: { mysql2: secure }, 24: { mysql2: local } },
  redis: { 22: { ioredis: secure, pipelined: plain, redis: local } },
  mongodb: { 24: { mongodb: secure, mongoose: plain } },
};

async function follow(target, ways) {
  const loopscope = startLoopscope([target.pid, '--requests', '--slow', 0, '--json', '-d', 120]);
  const client = new WebClient(target.ready.port);
  try {
    await loopscope.watching();
    for (const way of ways) await Promise.all(CALL_CNTS.map((cnt) => client.call(`GET /${way}/${cnt}`)));
    await loopscope.interrupt();
    return await loopscope.report();
  } finally {
    client.agent.destroy();
    await loopscope.kill();
  }
}

function assertCalls(t, report, way) {
  const requests = report.requests.filter(({ path }) => path.startsWith(`/${way}/`));
  const shares = requests.map(({ path, calls }) => {
    const own = calls.filter(({ statement }) => statement.includes(WORD_OF[way] ?? way));
    const made = Number(path.split('/')[2]);
    assert.equal(own.length, 1, `${path}: ${JSON.stringify(calls)}`);
    assert.equal(own[0].caller?.lineNumber, markedLines(service, way)[0], `${path}: ${JSON.stringify(own[0])}`);
    assert.ok(own[0].count <= made, `${path} is charged with ${own[0].count} calls`);
    return own[0].count / made;
  });
  t.diagnostic(`${way}: ${shares.map((share) => share.toFixed(2))}`);
  assert.equal(shares.length, CALL_CNTS.length);
  // Where the evidence is not clear, a call gets no request.
  assert.ok(shares.reduce((sum, share) => sum + share) >= 0.7 * shares.length, `${way}: ${shares}`);
}

test('calls on connections older than the attach', { concurrency: 2 }, async (t) => {
  const checkServer = async (subtest, kind) => {
    const database = await startDatabase(kind, { tls: true });
    subtest.after(database.stop);
    for (const [version, ways] of Object.entries(plans[kind])) {
      const servers = Object.entries(ways).map(([way, reach]) => [way, reach(database)]);
      const options = { version, flags: ['--max-semi-space-size=1'], args: [JSON.stringify(Object.fromEntries(servers))] };
      const report = await withTarget(service, options, (target) => follow(target, Object.keys(ways)));
      for (const way of Object.keys(ways)) assertCalls(subtest, report, way);
    }
  };
  await Promise.all(
    Object.keys(plans).map((kind) => t.test(kind, { skip: missingDatabase(kind) }, (subtest) => checkServer(subtest, kind))),
  );
});
