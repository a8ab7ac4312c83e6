// The request or the unit of work of a stall, read from the heap, on the real packages.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { gunzipSync } = require('node:zlib');

const { connectHttp, describe, play, serviceNames, withServices } = require('../frameworks/play');
const { runLoopscope, stallDuring, startLoopscope } = require('../support');
const { launchBrowser, openPage } = require('../support/browser');
const { owned, scratchDir } = require('../support/deployed');
const { unpack } = require('../support/unpack');

// `make bench` plays every service on every major, under both engines.
const PLAYS = [
  [18, ['tangles', 'http2', 'express4'], []],
  [20, ['http', 'koa', 'grpc', 'socket-io'], []],
  [22, ['https', 'fastify', 'nest', 'bullmq'], ['--engine', 'ptrace']],
  [24, ['next', 'graphql'], []],
  [26, ['tangles', 'http2', 'express'], []],
];

test('every service is played', () => {
  assert.deepEqual([...new Set(PLAYS.flatMap(([, names]) => names))].sort(), serviceNames.sort());
});

for (const [version, names, args] of PLAYS) {
  test(`the work of ${names.join(', ')} is named on Node ${[version, ...args].join(' ')}`, async () => {
    const played = await play(names, { version, args: [...args, '--threshold', 30], env: { BLOCK_MS: 60, BLOCK_ROWS: 2 } });
    assert.deepEqual(
      played.filter(({ allowed, named }) => !allowed.includes(named)),
      [],
    );
  });
}

test('the request is in every output, and its secrets are in none', (t) =>
  withServices(['express', 'graphql'], { version: 22, env: { BLOCK_MS: 250, BLOCK_ROWS: 2 } }, async (target) => {
    const dir = scratchDir(t);
    const start = (...args) => owned(t, startLoopscope(args));
    const runs = [
      start(target.pid, '-d', 60, '--html', `${dir}/page.html`),
      start(target.pid, '--watch'),
      start('record', target.pid, '-j', '-o', `${dir}/recording`),
      start(target.pid, '-d', 60, '--requests', '--json'),
    ];
    await Promise.all(runs.map((run) => run.watching()));
    const [shop, api] = ['express', 'graphql'].map((name) => connectHttp(target.ready.services[name]));
    await shop.call('GET /shops/planted%40example.com/orders/7?key=planted');
    await shop.call('GET /users/sk_live_planted0123456789');
    await api.call(`GET /graphql?q=${encodeURIComponent('query Monthly { report } # planted')}`);
    const { blocks } = await target.run();
    [shop, api].forEach((client) => client.close());
    const [text, watch, recorded, followed] = (await Promise.all(runs.map((run) => run.interrupt()))).map(({ stdout }) => stdout);

    const expected = [
      'GET /shops/:shop/orders/:orderId /shops/***/orders/7',
      'GET /users/:name /users/***',
      'GET /graphql /graphql graphql query Monthly Query.report',
    ];
    const stallsIn = (json) => blocks.map((block) => stallDuring(JSON.parse(json), block));
    const namesIn = (json) => stallsIn(json).map(({ request }) => describe(request));
    const replayed = (await runLoopscope(['report', `${dir}/recording`, '--json'])).stdout;
    for (const json of [recorded, replayed, followed]) assert.deepEqual(namesIn(json), expected);
    assert.match(text, /For +GET \/shops\/:shop\/orders\/:orderId/);
    assert.match(watch, /For +GET \/users\/\*\*\*, route \/users\/:name\n/);
    assert.match(watch, /For +GET \/graphql \(GraphQL query Monthly, field Query\.report\)\n/);

    // Under --requests the framework's route replaces the guess, and the very request is known.
    const { routes, requests } = JSON.parse(followed);
    assert.deepEqual(
      routes.map(({ route, count, causedStalls }) => `${route} ${count} ${causedStalls}`).sort(),
      ['/graphql 1 1', '/shops/:shop/orders/:orderId 1 1', '/users/:name 1 1'],
    );
    for (const { id, request } of stallsIn(followed)) {
      assert.deepEqual(requests.find(({ traceId }) => traceId === request.traceId).causedStalls, [id]);
      assert.equal(request.inferred, false);
    }

    const [packed] = fs.readFileSync(`${dir}/page.html`, 'utf8').match(/H4sI[\w+/=]{100,}/);
    const stored = unpack(`${dir}/recording`).join('');
    assert.ok(stored.includes('/shops/***/orders/7'));
    for (const output of [text, watch, recorded, followed, stored, String(gunzipSync(Buffer.from(packed, 'base64')))]) {
      assert.doesNotMatch(output, /planted/);
    }

    const browser = await launchBrowser();
    t.after(() => browser.close());
    const page = await openPage(browser, `${dir}/page.html`);
    await page.locator('.finding .guilty', { hasText: 'GET /graphql (GraphQL query Monthly' }).waitFor();
    await page.locator('.stall-list button').first().click();
    await page.locator('.stall h3', { hasText: 'Caused by GET /' }).waitFor();
    assert.deepEqual(page.problems, []);
  }));

test('dump names the request that a stuck loop works for', (t) =>
  withServices(['express'], { version: 24, env: { BLOCK_MS: 60_000 } }, async (target) => {
    const { port } = target.ready.services.express;
    const loopscope = owned(t, startLoopscope([target.pid, '--watch']));
    await loopscope.watching();
    connectHttp({ port }).call('GET /files/planted?key=planted').catch(() => {});
    await loopscope.waitForLine(/For +GET \/files\/\*\*\*, route \/files\/:token/);

    const text = (await runLoopscope(['dump', target.pid])).stdout;
    const json = (await runLoopscope(['dump', target.pid, '--json'])).stdout;
    assert.match(text, /For +GET \/files\/\*\*\*, route \/files\/:token/);
    assert.match(json, /"route":\s*"\/files\/:token"/);
    assert.doesNotMatch(text + json, /planted/);
  }));
