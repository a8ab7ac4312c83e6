// The requests on the HTML page, in Chromium.
'use strict';

const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');

const { observe, withTarget } = require('../support');
const { browserFor, openPage } = require('../support/browser');
const { favoured, scratchDir } = require('../support/deployed');

const shop = path.join(__dirname, 'programs', 'traced-shop.mjs');

async function visit(target) {
  const ask = (route, method) => fetch(`http://127.0.0.1:${target.ready.port}${route}`, { method });
  await ask('/broken');
  await ask('/calls-out');
  const waiting = [ask('/orders/17'), ask('/orders/18')];
  await target.message('waiting');
  await target.message('waiting');
  await Promise.all([...waiting, ask('/import', 'POST')]);
  await target.run();
}

test('the requests on the page', async (t) => {
  const file = path.join(scratchDir(t), 'report.html');
  const launch = browserFor(t);
  const { report } = await withTarget(shop, { wrapper: favoured }, (target) =>
    observe(target, { args: ['--requests', '--io-threshold', 20, '--html', file], during: () => visit(target) }),
  );
  const page = await openPage(await launch, file);
  const guilty = report.requests.find(({ route }) => route === '/import');
  const [stallId] = guilty.causedStalls;
  const one = (selector, hasText) => page.locator(selector, { hasText }).first();

  await t.test('a finding names its route, and slow I/O has a section', async () => {
    await one('.finding .guilty', 'For POST /import').waitFor();
    assert.match(await page.locator('.slow-io').innerText(), /GET 127\.0\.0\.1:\d+\/stock/);
  });

  await t.test('a route filters the list, and a failed request shows its failed span', async () => {
    assert.match(await one('.routes tr', 'GET /orders/:id').innerText(), /\s2\s+0\s+\d+ ms/);
    await one('.routes button', 'GET /broken').click();
    assert.equal(await page.locator('.request-list button').count(), 1);
    await one('.waterfall .span', 'charge card failed').waitFor();
    await one('.routes button', 'GET /broken').click();
  });

  await t.test('one that waited leads to the stall, and that to the guilty one', async () => {
    await one('.request-list button', '/orders/17').click();
    await one('.waterfall .span', '<b>render</b>').waitFor();
    await one('.waterfall button', `Stall ${stallId}`).click();
    await one('.stall h3', 'Caused by POST /import').waitFor();
    await one('.stall button', 'POST /import').click();
    assert.equal(await page.locator('.request-verdict').textContent(), guilty.verdict);
  });

  await t.test("a span's bar is to scale", async () => {
    const [top, parse] = ['trace', 'parse'].map((name) => guilty.spans.find((span) => span.name === name));
    const widthOf = async ({ name }) => (await one('.waterfall .span', name).locator('.stretch').boundingBox()).width;
    const drawn = (await widthOf(parse)) / (await widthOf(top));
    assert.ok(Math.abs(drawn - parse.durationMs / top.durationMs) < 0.01, `${drawn}`);
  });

  await t.test('a trace id finds its request', async () => {
    await page.getByLabel('Path or trace id').fill(guilty.traceId);
    assert.match(await page.locator('.request-list').innerText(), /^[^/]*POST \/import[^/]*$/);
  });

  assert.deepEqual(page.problems, []);
});
