// The pages of `loopscope serve`, in Chromium, over 200 recordings.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { root, startLoopscope, withTarget } = require('../support');
const { browserFor, openSite } = require('../support/browser');
const { after, favoured, owned, scratchDir } = require('../support/deployed');
const { ESCAPED_NAME } = require('../support/invoices');
const { landedOn } = require('../support/page-checks');
const { asNobody } = require('../support/rights');
const { copyRecording, startServer } = require('../support/served');

const invoices = require.resolve('./programs/invoices');
const fixture = path.join(root, 'tests', 'recordings', 'version-1');

const MARKUP = '<img src=x onerror=alert(1)>';
const FIRST_MS = Date.parse('2026-12-25T03:00:00Z');
const APART_MS = 60_000;
const COPIES = 40;
const POLL_MS = 3000;
const TRACE_ID = '4bf92f3577b34da6a3ce929d0e0e4736';
const TRACEPARENT = `00-${TRACE_ID}-00f067aa0ba902b7-01`;
const SEEDS = {
  'web-1': { service: 'billing', script: invoices, causes: ['cpu-hog', 'lock-wait'] },
  'web-2': { service: 'billing', script: invoices, causes: ['cpu-hog', 'lock-wait'] },
  'web-3': { service: 'billing', script: invoices, args: ['fixed'], causes: [] },
  'jobs-1': { service: MARKUP, script: require.resolve('./programs/odd-names') },
};

/** Gives the report of the run. */
function recordOn(
  host,
  dir,
  { service, script, args, flags = [], during = (target) => target.run() },
) {
  const wrapper = [...favoured, 'unshare', '--uts', ...after(`hostname ${host}`)];
  return withTarget(script, { args, wrapper: favoured }, async (target) => {
    const command = ['record', target.pid, '-o', dir, '--json', '--service', service, '-t', 100];
    const recorder = startLoopscope([...command, ...flags], { wrapper });
    await recorder.watching();
    await during(target);
    await recorder.interrupt();
    return recorder.report();
  });
}

/** The traced request waits behind another's stall. */
async function placeOrder(target) {
  const ask = (route, options) => fetch(`http://127.0.0.1:${target.ready.port}${route}`, options);
  const order = ask('/orders/17', { headers: { traceparent: TRACEPARENT } });
  await target.message('waiting');
  await Promise.all([order, ask('/import', { method: 'POST' })]);
  await target.run();
}

/** Each host has one real recording, again for every minute. The last of `web-2` is damaged. */
async function gatherFleet(t) {
  const [seeds, dir] = [scratchDir(t), scratchDir(t)];
  const reports = {};
  for (const [host, seed] of Object.entries(SEEDS)) {
    reports[host] = await recordOn(host, path.join(seeds, host), seed);
    const { stalls, wakeDelays } = reports[host];
    const causes = [...stalls, ...wakeDelays].map(({ cause }) => cause);
    if (seed.causes) assert.deepEqual(causes, seed.causes, host);
  }
  for (let copy = 0; copy < COPIES; copy++) {
    const startMs = FIRST_MS + copy * APART_MS;
    for (const host of Object.keys(SEEDS)) {
      copyRecording(path.join(seeds, host), path.join(dir, host, `run-${copy}`), { startMs });
    }
    copyRecording(fixture, path.join(dir, 'old', `${MARKUP} #${copy}&`), { startMs, host: MARKUP });
  }
  fs.writeFileSync(path.join(dir, 'web-2', `run-${COPIES - 1}`, '00000001.shard'), '');
  return { dir, reports };
}

test('the pages over 200 recordings', async (t) => {
  const [browser, { dir, reports }] = await Promise.all([browserFor(t), gatherFleet(t)]);
  const server = owned(t, await startServer(dir, [], { wrapper: asNobody }));
  const page = await openSite(browser, server.url, { timezoneId: 'UTC' });

  const rows = page.locator('.recording');
  const rowOf = (name) => rows.filter({ has: page.getByText(name, { exact: true }) });
  const shown = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
  const settled = () => page.locator('.overview[aria-busy=false]').waitFor();
  const listed = async (count) => {
    await settled();
    await shown('h1', new RegExp(` ${count} recordings?\\b`));
  };
  const visit = async (query) => {
    await page.goto(server.urlOf('', query));
    await settled();
  };
  const press = (name, within = page) => within.getByRole('button', { name, exact: true }).click();
  const waits = (host) => reports[host].blockingPatterns.find(({ type }) => type === 'lock-wait');

  await t.test('list them all, and say how hosts are lined up', async () => {
    await listed(200);
    await shown('.hint', 'lined up by their wall-clock anchors');
    await press('Show all 200');
    assert.equal(await rows.count(), 200);
    assert.match(await rowOf('web-1/run-7').textContent(), /billing.*web-1.*03:07:00.*blocked/);
    assert.match(await rowOf('web-3/run-7').textContent(), /healthy/);
    assert.match(await rowOf('web-2/run-39').textContent(), /damaged.*all its shards are damaged/);
    assert.match(await rowOf('web-1/run-7').textContent(), new RegExp(`${reports['web-1'].targets[0].pid} node invoices`));
    const leftOf = async (name) => (await rowOf(name).locator('.extent').boundingBox()).x;
    assert.equal(await leftOf('web-1/run-7'), await leftOf('jobs-1/run-7'));
    assert.ok((await leftOf('web-1/run-7')) < (await leftOf('jobs-1/run-8')));
  });

  await t.test('show one finding with all its instances', async () => {
    const group = page.locator('.group', { hasText: /awaitPrinter.*billing/ });
    const cells = await group.locator('td').allTextContents();
    assert.deepEqual(cells.slice(2, 5), ['billing', '79 of 119 recordings, on 2 hosts', '79']);
    const totalMs = 40 * waits('web-1').totalMs + 39 * waits('web-2').totalMs;
    assert.equal(cells[5], `${(totalMs / 1000).toPrecision(3)} s`);
    await group.getByRole('button').press('Enter');
    await shown('.instances', waits('web-1').suggestion);
    assert.equal(await page.locator('.instances a').count(), 79);
    assert.equal(await page.locator(':focus').textContent(), 'lock-wait');
  });

  await t.test('filter by service, host, time and state, and go back', async () => {
    await page.getByLabel('Service').selectOption('billing');
    await listed(119);
    await shown('.caveats', '1 recording left out whose service or host cannot be read');
    await page.getByLabel('Host').selectOption('web-1');
    await listed(40);
    await page.getByLabel('From').press('1');
    await page.keyboard.press('Enter');
    await shown('.controls .bad', 'Give both a date and a time');
    await page.getByLabel('From').fill('2026-12-25T03:09:30');
    await page.getByLabel('To', { exact: true }).fill('2026-12-25T03:12:30');
    await page.keyboard.press('Enter');
    await listed(3);
    await shown('.group', '3 of 3 recordings, on 1 host');
    await page.goBack();
    await listed(40);
    await visit({ state: 'damaged' });
    await shown('h1', /^Unsure\..* 1 recording$/);
    await visit({ host: 'web-3' });
    await shown('h1', /^Unsure\..* 40 recordings$/); // The host of the damaged one is not known.
    await visit({ state: 'healthy' });
    await shown('h1', 'Healthy. No stall in 40 recordings');
  });

  await t.test('count only the findings of the chosen time', async () => {
    const { stalls, window } = reports['web-1'];
    const wait = stalls.find(({ cause }) => cause === 'lock-wait');
    const from = Math.round(FIRST_MS + wait.startMs - window.startMs + wait.durationMs / 2);
    await visit({ host: 'web-1', from, to: FIRST_MS + APART_MS / 2 });
    assert.deepEqual(await page.locator('.group button').allTextContents(), ['lock-wait']);
  });

  await t.test('open a stall, and then any range, in the report', async () => {
    await visit({ host: 'web-1', to: FIRST_MS + APART_MS / 2 });
    await page.locator('a.mark[title^="lock-wait"]').click();
    await landedOn(page.locator('.stall'));
    await shown('.stall .culprit', 'awaitPrinter');
    await shown('.d3-flame-graph-label', 'awaitPrinter');
    await shown('.finding', 'lock-wait');

    const mark = page.locator('.whole a.mark[title^="cpu-hog"]');
    await mark.scrollIntoViewIfNeeded();
    const box = await mark.boundingBox();
    await page.mouse.move(box.x + box.width / 4, box.y + 5);
    await page.mouse.down();
    await page.mouse.move(box.x + box.width / 2, box.y + 5, { steps: 3 });
    await page.mouse.up();
    await shown('h1', /Blocked\. 1 stall\b/);
    assert.deepEqual(await page.locator('.finding h2').allTextContents(), ['cpu-hog']);
    await shown('.culprit', ESCAPED_NAME);
  });

  await t.test('compare any two', async () => {
    await visit({ host: 'web-1' });
    await press('Compare', rowOf('web-1/run-3'));
    await page.getByLabel('Host').selectOption('web-3');
    await press('Compare', rowOf('web-3/run-9'));
    await shown('.comparison', 'web-1/run-3');
    await shown('.changes tr', /lock-wait.*awaitPrinter.*resolved/);
    await press('Swap');
    await shown('.changes tr', /lock-wait.*awaitPrinter.*new/);
  });

  await t.test('look up a trace id on every host', async () => {
    const seed = path.join(scratchDir(t), 'shop');
    const script = require.resolve('./programs/traced-shop.mjs');
    const shop = { service: 'shop', script, flags: ['--requests'], during: placeOrder };
    const { requests } = await recordOn('shop-1', seed, shop);
    const order = requests.find(({ traceId }) => traceId === TRACE_ID);
    copyRecording(seed, path.join(dir, 'shop', 'early'), { startMs: FIRST_MS });
    copyRecording(seed, path.join(dir, 'shop', 'late'), { startMs: FIRST_MS + 40 });
    fs.cpSync(path.join(dir, 'shop', 'late'), path.join(dir, 'shop', 'twin'), { recursive: true });
    await server.listing({ service: 'shop' }, (known) => Object.keys(known).length === 3);
    await visit({ service: 'shop' });
    await shown('.group', '2 of 2 recordings');
    await shown('.caveats', '1 folder not counted');
    const lookUp = async (id) => {
      await page.getByLabel('Trace id', { exact: true }).fill(id);
      await press('Look up');
    };

    await visit({ host: 'web-1' });
    await lookUp(TRACEPARENT);
    await shown('h1', 'Not found in 40 recordings');
    await page.getByRole('link', { name: 'Search all' }).click();
    await shown('h1', '2 requests, in 2 of 202 recordings');
    await shown('.caveats', '1 recording not searched');
    await shown('.line-up', /GET \/orders\/17\+40 ms.*wall-clock anchors/);
    await shown('.request-verdict', order.verdict);
    await shown('.waterfall .span', '<b>render</b>');
    await press(`Stall ${order.waitedBehind[0]}`, page.locator('.sighting').first());
    await shown('.stall h3', 'Caused by POST /import');
    await shown('.navigator', 'shop/early');
  });

  await t.test("keep the target's text as text, and need nothing else", async () => {
    await visit({ service: MARKUP });
    await shown('.group', '</script>\\x1b[2J');
    await visit({ host: MARKUP });
    await rowOf(`old/${MARKUP} #0&`).getByRole('link').first().click();
    await shown('.navigator h2', `on ${MARKUP}old/${MARKUP} #0&`);
    await shown('h1', 'Blocked.');
    assert.equal(await page.locator('img').count(), 0);
    assert.deepEqual(page.problems, []);
  });

  await t.test(
    'show a recording that arrives, and that one with a gap is not healthy',
    async () => {
      await page.clock.install();
      await visit({ from: FIRST_MS + 2 * COPIES * APART_MS, host: 'late' });
      await shown('h1', 'No recording matches');
      const late = path.join(dir, 'late');
      // Spares the wait for the page's next look.
      const pollWhen = (isKnown) => server.listing({ host: 'late' }, isKnown).then(() => page.clock.fastForward(POLL_MS));
      copyRecording(fixture, late, { startMs: FIRST_MS + 3 * COPIES * APART_MS, host: 'late' });
      await pollWhen(({ late: known }) => known);
      await listed(1);
      fs.truncateSync(path.join(late, '00000001.shard'), 4096);
      await pollWhen(({ late: known }) => known.summary.holes?.length);
      await page.locator('.hole').waitFor();

      const quiet = path.join(dir, 'web-3', 'run-0');
      const first = path.join(quiet, '00000001.shard');
      fs.truncateSync(first, fs.statSync(first).size - 1);
      fs.writeFileSync(path.join(quiet, '00000002.shard'), 'not a shard');
      await server.listing(
        { host: 'web-3' },
        (known) => known['web-3/run-0'].summary.damaged,
      );
      await page.goto(server.urlOf('report', { recording: 'web-3/run-0' }));
      await shown('h1', 'Unsure. No stall is in what was seen.');
      await shown('.navigator .tag', 'damaged');
      assert.deepEqual(page.problems, []);
    },
  );

  await t.test('ask for a token, or take it from the address', async () => {
    const guarded = owned(t, await startServer(path.join(dir, 'late')));
    const [url, token] = guarded.url.split('#token=');
    const stranger = await openSite(browser, url);
    await stranger.getByLabel('Token').fill(token);
    await stranger.keyboard.press('Enter');
    await stranger.locator('.recording').waitFor();
    const invited = await openSite(browser, guarded.url);
    await invited.locator('.recording').waitFor();
    assert.deepEqual([invited.url(), invited.problems], [url, []]);
  });
});
