// The real pg package in front of a real PostgreSQL: whose query was slow?
'use strict';

const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');

const { Child, markedLines, runLoopscope } = require('../support');
const { owned, scratchDir } = require('../support/deployed');
const { finish, newNetwork } = require('../support/inspected');
const { startPostgres } = require('../support/postgres');

const shop = require.resolve('./programs/postgres-shop');
const SLOW_S = 0.3;
const QUICK_S = 0;

const CLIENT = `
  const [port, ...pairs] = process.argv.slice(1);
  for (const [id, path] of pairs.map((pair) => pair.split('='))) {
    http.get({ host: '127.0.0.1', port, path, headers: { 'x-request-id': id } }, (answer) => answer.resume());
  }`;

/** Makes these requests at once: paths by trace id. */
async function request(t, network, { ready }, paths) {
  const pairs = Object.entries(paths).map((pair) => pair.join('='));
  const client = owned(t, new Child([...network.wrapper, process.execPath, '-e', CLIENT, ready.port, ...pairs]));
  assert.equal((await client.wait()).status, 0, client.stderr);
}

test('a slow query is listed, and charged to the request that made it', async (t) => {
  const network = await newNetwork(t);
  const port = await startPostgres(t, network);
  const peer = `127.0.0.1:${port}`;

  for (const version of [18, 26]) {
    await t.test(`Node ${version}`, async () => {
      const dir = path.join(scratchDir(t), 'night');
      const target = await network.start({ script: shop, version, args: [port] });
      const options = ['--requests', '--slow', 0, '--io-threshold', 200, '--json'];
      const recorder = network.loopscope(['record', target.pid, '-o', dir, ...options]);
      await recorder.watching();
      await request(t, network, target, { alone: `/own/${SLOW_S}` });
      await request(t, network, target, { slow: `/pooled/${SLOW_S}`, quick: `/pooled/${QUICK_S}` });
      // Two more than the pool has connections.
      const crowd = Object.fromEntries([1, 2, 3, 4].map((n) => [`crowd-${n}`, `/${n % 2 ? 'own' : 'pooled'}/${SLOW_S}`]));
      await request(t, network, target, crowd);
      const { slowIOEvents } = await finish(recorder);

      assert.deepEqual(slowIOEvents.map(({ type, target: to }) => [type, to]), Array(6).fill(['reply', peer]));
      assert.deepEqual([slowIOEvents[0].caller.lineNumber], markedLines(shop, 'query'));
      assert.equal(slowIOEvents[1].caller.package, 'pg');

      const waitedMs = async (id) => {
        const { stdout } = await runLoopscope(['trace', dir, id]);
        return Number(stdout.replace(/\s+/g, ' ').match(RegExp(`([\\d.]+) waiting for ${peer}`))?.[1] ?? 0);
      };
      for (const id of ['alone', 'slow', ...Object.keys(crowd)]) {
        assert.ok((await waitedMs(id)) >= 1000 * SLOW_S - 10, `${id}: ${await waitedMs(id)} ms`);
      }
      assert.ok((await waitedMs('quick')) < (await waitedMs('slow')));
    });
  }
});
