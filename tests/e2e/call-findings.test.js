// Faults in the calls to real databases and services, under load. `make accuracy-calls` has every
// fault on every driver.
'use strict';

const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');

const { runLoopscope } = require('../support');
const { launchBrowser, openPage } = require('../support/browser');
const { scratchDir } = require('../support/deployed');
const { check, missingServer, plant, startServer } = require('../services/store/cases');

const SCREEN_LINES = 24;

/** By server: a driver, a fault and a Node major. */
const ROWS = {
  postgres: [
    ['pg', 'leak', 18],
    ['sequelize', 'slow query', 26],
    ['knex', 'old leak', 20],
  ],
  mariadb: [
    ['mysql2', 'small pool', 22],
    ['typeorm', 'concurrent N+1', 24],
    ['mysql2', 'leak, mended', 26],
    ['typeorm', 'deadlock', 20],
  ],
  redis: [
    ['ioredis', 'concurrent N+1', 20],
    ['ioredis', 'N+1, mended', 24],
  ],
  mongodb: [['mongodb', 'slow query', 22]],
  http: [['agent', 'leak', 26]],
};

async function checkRecording(t, db) {
  const [dir, file] = ['night', 'report.html'].map((name) => path.join(scratchDir(t), name));
  const result = await plant(db, 'pg', 'N+1', { version: 22, recordTo: dir });
  const { blockingPatterns, calls, requests } = result.report;
  check(result, 'pg', 'N+1', { allowsStalls: true });
  const outputOf = async (...args) => (await runLoopscope(args)).stdout;
  const repeated = '30 × SELECT … FROM items WHERE order_id = ?';

  const replayed = JSON.parse(await outputOf('report', dir, '--json', '--html', file));
  assert.deepEqual([replayed.blockingPatterns, replayed.calls, replayed.requests], [blockingPatterns, calls, requests]);

  const screen = (await outputOf('report', dir)).split('\n').slice(0, SCREEN_LINES).join('\n');
  assert.ok(screen.includes(`n-plus-one: ${repeated}`) && /pg\.js:\d+/.test(screen), screen);

  const waiter = requests.find((request) => request.calls.some(({ poolWaitMs }) => poolWaitMs > 0));
  const counts = waiter.calls.map(({ count, caller }) => `${count} ${caller.functionName}`);
  assert.deepEqual(counts, ['1 orderIds', '30 itemsOf']);
  assert.ok(waiter.parts.some(({ what }) => what === `a free connection to 127.0.0.1:${db.port}`));
  assert.ok((await outputOf('trace', dir, waiter.traceId)).includes(repeated));

  const browser = await launchBrowser();
  t.after(() => browser.close());
  const page = await openPage(browser, file);
  await page.locator('.finding', { hasText: repeated }).locator('.guilty', { hasText: /^For GET \/orders$/ }).waitFor();
  await page.locator('.waterfall .calls', { hasText: `${repeated} from itemsOf` }).waitFor();
  await page.locator('.outgoing tr', { hasText: 'FROM items' }).waitFor();
}

async function checkServer(t, kind) {
  const db = await startServer(kind);
  t.after(db.stop);
  for (const [driver, fault, version] of ROWS[kind]) {
    await t.test(`${driver}: ${fault}, on Node ${version}`, async () =>
      check(await plant(db, driver, fault, { version }), driver, fault, { allowsStalls: true }));
  }
  if (kind !== 'postgres') return;
  await t.test('an N+1 in a recording, a trace and the page', (subtest) => checkRecording(subtest, db));
}

test('a planted fault is the one finding, at its line', { concurrency: 2 }, async (t) => {
  const kinds = Object.keys(ROWS);
  await Promise.all(kinds.map((kind) => t.test(kind, { skip: missingServer(kind) }, (subtest) => checkServer(subtest, kind))));
});
