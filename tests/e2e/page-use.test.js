// The pages as they are used: links, Back, the keyboard, small windows and live recordings. In
// Chromium, and in Firefox with `serve` behind nginx. All of it runs in a network of its own.
'use strict';

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { pathToFileURL } = require('node:url');

const { root, runLoopscope, startLoopscope, startTarget } = require('../support');
const { launchBrowser, launchFirefox, openSite, watchedPage } = require('../support/browser');
const { favoured, owned, scratchDir } = require('../support/deployed');
const { eventually } = require('../support/inspected');
const { afterLayout, assertReadable, inSight, landedOn, tabsTo } = require('../support/page-checks');
const { startProxy } = require('../support/proxy');
const { copyRecording, startServer } = require('../support/served');

if (!process.env.IN_OWN_NETWORK) {
  const argv = ['--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh', process.execPath, ...process.execArgv, __filename];
  process.exit(spawnSync('unshare', argv, { stdio: 'inherit', env: { ...process.env, IN_OWN_NETWORK: '1' } }).status ?? 1);
}

const fixture = path.join(root, 'tests', 'recordings', 'version-1');
const [PHONE, LAPTOP] = [{ width: 390, height: 700 }, { width: 1280, height: 700 }];
const LONG_ROUTE = '/api/customers/subscriptions/renewals/reminders';
const TRACE_ID = '4bf92f3577b34da6a3ce929d0e0e4736';
const START_MS = Date.parse('2026-12-25T03:00:00Z');
const PROXY = { host: 'stalls.localhost', port: 8080 };
// Neither is the other, nor UTC.
const [WRITERS_ZONE, READERS_ZONE] = [{ TZ: 'Asia/Tokyo' }, { TZ: 'America/New_York' }];

async function record(t, target, dir, flags) {
  const recorder = owned(t, startLoopscope(['record', target.pid, '-o', dir, '--json', '-t', 80, ...flags], { wrapper: favoured }));
  await recorder.watching();
  return recorder;
}

/** One recording with all that a page can show, the pages of it, and a folder for `serve`. */
async function prepare(t) {
  const [dir, files] = [scratchDir(t), scratchDir(t)];
  const target = owned(t, await startTarget(require.resolve('./programs/front-desk'), { flags: ['--no-opt'], wrapper: favoured }));
  const call = async (route, headers) => (await fetch(`http://127.0.0.1:${target.ready.port}${route}`, { headers })).text();
  const desk = path.join(dir, 'desk');
  const recorder = await record(t, target, desk, ['--requests', '--slow', 0, '--service', 'desk']);
  for (const [i, fault] of target.ready.faults.entries()) {
    await call(`/reports/${fault}`, i ? {} : { traceparent: `00-${TRACE_ID}-00f067aa0ba902b7-01` });
  }
  await call('/workers');
  for (let id = 1; id <= 120; id++) await call(`${LONG_ROUTE}/${id}`);
  const pageOf = async (name, args, expectedStatus = 0) => {
    const file = path.join(files, `${name}.html`);
    const { status, stderr } = await runLoopscope([...args, '--html', file], { env: WRITERS_ZONE });
    assert.equal(status, expectedStatus, stderr);
    return [name, pathToFileURL(file).href];
  };
  const ofTarget = await Promise.all([pageOf('heap', ['heap', target.pid, '-d', 1, '--no-sites']), pageOf('threads', ['threads', target.pid, '-d', 0.2])]);
  await eventually(async () => assert.match((await runLoopscope(['report', desk, '--json'])).stdout, /"role": ?"worker"/));
  await recorder.interrupt();
  const report = await recorder.report();

  for (const host of ['alpha', 'beta', 'cut']) copyRecording(fixture, path.join(dir, host), { startMs: START_MS, host });
  fs.writeFileSync(path.join(dir, 'cut', '00000002.shard'), 'not a shard');
  const rules = ['--budget', '/typo p95=1s', '--budget', `/reports/${target.ready.faults[0]} max=1ms`];
  const ofRecordings = await Promise.all([
    pageOf('report', ['report', desk]),
    pageOf('judged', ['report', desk, ...rules], 3),
    pageOf('comparison', ['compare', desk, desk, ...rules], 3),
    pageOf('cut', ['report', path.join(dir, 'cut')]),
  ]);
  const stall = () => call(`/reports/${target.ready.faults[0]}`);
  return { dir, target, stall, report, urls: Object.fromEntries([...ofTarget, ...ofRecordings]) };
}

async function useFiles(t, page, { report, urls }) {
  const [panel, waterfall, lanes] = ['.stall', '.request', '.lanes'].map((selector) => page.locator(selector));
  const press = (name, within = page) => within.getByRole('button', { name }).first().click();
  const shown = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
  const open = async (url, viewport = LAPTOP) => {
    await page.goto('about:blank');
    await page.setViewportSize(viewport);
    await page.goto(url);
    await page.locator('h1').first().waitFor();
    await afterLayout(page);
  };
  const guilty = report.requests.find(({ traceId }) => traceId === TRACE_ID);
  const [stallId] = guilty.causedStalls;

  await t.test('on a phone, a click lands on what was clicked, and Back returns', async () => {
    await open(urls.report, PHONE);
    await press(guilty.path, page.locator('.request-list'));
    await inSight(waterfall.locator('.waterfall'));
    await press(`Caused stall ${stallId}`);
    await landedOn(panel);
    await press('Flame graph', panel);
    await landedOn(page.locator('.stacks'));
    await page.goBack();
    await inSight(panel);
    await press('Zoom to it');
    await landedOn(lanes);
    await page.locator(`.mark[title^="Stall ${stallId}:"]`).click();
    await landedOn(panel);
    await press(guilty.path, panel);
    await landedOn(waterfall);
  });

  await t.test('the keyboard reaches the timeline soon, and the focus follows a jump', async () => {
    await open(urls.report);
    await tabsTo(page.getByRole('button', { name: 'Timeline' }), 8);
    await page.keyboard.press('Enter');
    await landedOn(lanes);
    await page.keyboard.press('n');
    await shown('.stall h2', `Stall ${report.stalls[0].id}`);

    await page.getByRole('button', { name: 'Requests' }).press('Enter');
    await tabsTo(page.locator('.request-list button').first(), 3);
    for (const key of ['ArrowDown', 'Enter']) await page.keyboard.press(key);
    await shown('.request h2', report.requests[1].path);
    await inSight(waterfall);
    await tabsTo(lanes, 12);
  });

  await t.test('a search or a filter leaves no old waterfall', async () => {
    const search = page.getByLabel('Path or trace id');
    await search.fill('reminders/77');
    assert.equal(await waterfall.locator('h2').textContent(), `GET ${LONG_ROUTE}/77`);
    await press('/workers', page.locator('.routes'));
    assert.equal(await waterfall.isVisible(), false);
    await search.fill('');
    assert.equal(await waterfall.locator('h2').textContent(), 'GET /workers');
  });

  await t.test('the address holds the view', async () => {
    await page.locator('summary').click();
    await press('Show the worst', page.locator('details'));
    await press('Zoom to it');
    await page.getByLabel('Callers').selectOption('Callers: all JavaScript');
    await page.getByLabel('Search the flame graphs').fill('descend');
    await page.waitForFunction(() => globalThis.location.hash.includes('zoom='));
    const view = async () => [
      await page.evaluate('location.href'),
      ...(await page.locator('.stall h2, .request h2, .routes [aria-pressed=true], .matched, details[open] summary').allTextContents()),
      await page.locator('.range').textContent(),
      await page.getByLabel('Callers').inputValue(),
    ];
    const before = await view();
    await open(before[0]);
    assert.deepEqual(await view(), before);
    await landedOn(panel);
    await press('Show the worst');
    assert.notDeepEqual(await view(), before);
    await page.goBack();
    await shown('.stall h2', before[4]);
    assert.deepEqual(await view(), before);
  });

  await t.test('a deep stack can be seen whole, and a zoom undone', async () => {
    const { stack } = report.stalls.find(({ id }) => id === stallId);
    await open(`${urls.report}#stall=${stallId}`);
    await press(`Show all ${stack.length} frames`);
    assert.equal(await panel.locator('.frames:focus li').count(), stack.length);
    assert.ok(stack.length > 30);

    const graph = page.locator('.flame').first();
    await press(/Show all \d+ rows/, graph);
    assert.equal(await graph.locator('.flame-canvas').evaluate((one) => one.scrollHeight - one.clientHeight), 0);
    await graph.locator('g', { hasText: 'descend' }).nth(3).click();
    await graph.locator('g.fade').first().waitFor();
    await press('Reset zoom', graph);
    assert.equal(await graph.locator('g.fade, header button:visible').count(), 0);
  });

  await t.test('time before a loop was watched is not drawn as idle', async () => {
    const worker = report.loops.find(({ role }) => role === 'worker');
    await page.getByLabel('Loop', { exact: true }).selectOption({ index: 1 });
    const [hatched, axis] = await Promise.all(['.u-under .unseen', '.u-over'].map((one) => page.locator(one).first().boundingBox()));
    const unwatchedShare = 1 - worker.watchedMs / report.window.durationMs;
    assert.ok(Math.abs(hatched.width / axis.width - unwatchedShare) < 0.02, `${hatched.width} of ${axis.width} px`);
    await shown('.legend', 'not seen');
  });

  await t.test('a report and a comparison show their CI rules, the failed first', async () => {
    for (const url of [urls.judged, urls.comparison]) {
      await open(url);
      await inSight(page.locator('.rules'));
      const lines = (await page.locator('.rules p').allTextContents()).join('\n');
      assert.match(lines, /^Failed --budget '\/reports\/.* over its budget of 1(\.0)? ms\.\nUnsure --budget '\/typo p95=1s' \w/);
    }
  });

  await t.test('every page can be read at any width', async () => {
    await open(`${urls.report}#stall=${stallId}&more=findings`);
    await assertReadable(page);
    await open(urls.comparison);
    await shown('.changes', LONG_ROUTE);
    await assertReadable(page);
    await open(urls.heap);
    await shown('.holder code', 'subscriptions');
    await assertReadable(page);
    await open(urls.threads, PHONE);
    await assertReadable(page, [390]);
    const link = page.locator('td a').last();
    await link.click();
    await inSight(page.locator(await link.getAttribute('href')), 20);
  });

  await t.test("warnings are in the page's time zone", async () => {
    await open(urls.cut);
    await shown('.banner', '24 Dec 2026, 22:00:00 GMT-5');
    await shown('.caveats', /nothing is known after 24 Dec 2026, 22:00:\d\d/);
  });
}

async function useSite(t, page, site, { report }) {
  const shown = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
  const visit = async (address, viewport = LAPTOP) => {
    await page.setViewportSize(viewport);
    await page.goto(site + address);
    await page.locator('[aria-busy=false]').waitFor();
  };
  const hosts = () => page.locator('.recording td:nth-child(2)').allTextContents();

  await t.test('a stall or a request that is opened from a trace is in the window', async () => {
    const guilty = report.requests.find(({ traceId }) => traceId === TRACE_ID);
    await visit(`trace?id=${TRACE_ID}`);
    await assertReadable(page);
    await page.getByRole('link', { name: 'Open this time' }).click();
    await landedOn(page.locator('.request', { hasText: TRACE_ID }));
    await page.goBack();
    await page.locator('.sighting').getByRole('button', { name: `Caused stall ${guilty.causedStalls[0]}` }).click();
    await landedOn(page.locator('.stall', { hasText: guilty.path }));
  });

  await t.test('the list keeps its order, open finding and place after Back', async () => {
    await visit('');
    await page.getByLabel('Order').selectOption('By host');
    const order = await hosts();
    await page.getByRole('button', { name: /^Show all/ }).click();
    await page.locator('.group', { hasText: 'openDrawer' }).getByRole('button').click();
    await assertReadable(page);
    await page.locator('.instances a', { hasText: 'beta' }).click();
    await landedOn(page.locator('.finding', { hasText: 'openDrawer' }));
    await page.goBack();
    await inSight(page.locator('.instances'));
    assert.deepEqual([await hosts(), await page.getByLabel('Order').inputValue()], [order, 'By host']);
  });

  await t.test('a mark opens its stall, also on a phone', async () => {
    await visit('?host=cut', PHONE);
    await page.locator('a.mark[title^="regex-heavy"]').click();
    await landedOn(page.locator('.stall', { hasText: 'regex-heavy' }));
    await page.getByRole('button', { name: 'Whole recording' }).click();
    await shown('.caveats', /nothing is known after 24 Dec 2026, 22:00:\d\d/);
    await assertReadable(page, [390]);
  });
}

/** Resolves once the page has been sent a listing whose recording reaches further. */
function grownPast(page, toMs) {
  const hasGrown = async (response) =>
    response.url().includes('api/recordings') && (await response.json()).recordings[0]?.summary?.toMs > toMs;
  return page.waitForResponse(hasGrown);
}

const axisOf = async (strip) => (await strip.getAttribute('data-range')).split('-').map(Number);

async function keepsMenu(page) {
  const strip = page.locator('.recording .strip');
  await page.getByLabel('Order').click();
  const known = await strip.getAttribute('data-range');
  await strip.and(page.locator(`:not([data-range="${known}"])`)).waitFor();
  assert.equal(await page.locator('select:open').count(), 1);
}

async function keepsDrag(page) {
  const strip = page.locator('.recording .strip');
  // A refresh may replace the strip, and move it a little, until the button is down.
  const cell = await page.locator('.recording .along').boundingBox();
  const [startX, y] = [cell.x + cell.width / 4, cell.y + cell.height / 2];
  await page.mouse.move(startX, y);
  await page.mouse.down();
  const { x, width } = await strip.boundingBox();
  await page.mouse.move(x + width / 3, y);
  const [from, to] = await axisOf(strip);
  await grownPast(page, to);
  await page.mouse.move(x + width / 2, y);
  await strip.locator('.band').waitFor();
  await page.mouse.up();
  await page.waitForURL(/from=/, { waitUntil: 'commit' });
  const shares = ['from', 'to'].map((end) => (new URL(page.url()).searchParams.get(end) - from) / (to - from));
  assert.ok(Math.abs(shares[0] - (startX - x) / width) < 0.02 && Math.abs(shares[1] - 0.5) < 0.02, `${shares}`);
}

async function keepsHeaderWithBody(page, stall) {
  const [above, below] = ['.navigator a.mark[href*="stall="]', '.lanes button.mark'].map((one) => page.locator(one));
  await below.first().waitFor();
  const count = await below.count();
  await stall();
  await page.locator('.news', { hasText: 'with new stalls' }).waitFor();
  const ids = await above.evaluateAll((links) => links.map(({ href }) => Number(new URL(href).searchParams.get('stall'))));
  assert.ok(ids.length > 0 && ids.every((id) => id <= count), `stalls ${ids} above ${count}`);
  assert.equal(await below.count(), count);
  await page.getByRole('button', { name: 'Update' }).click();
  await below.nth(count).waitFor();
}

async function useLive(t, browser, { target, stall }) {
  const dir = scratchDir(t);
  const server = owned(t, await startServer(dir));
  await record(t, target, path.join(dir, 'live'), []);
  await stall();
  await server.listing({}, ({ live }) => live?.summary.stallCount);
  const open = async (name, query) => {
    const page = await openSite(browser, server.urlOf(name, query));
    await page.locator('[aria-busy=false]').waitFor();
    return page;
  };
  // Side by side, since each waits for the recording to grow.
  await Promise.all([
    open('').then(keepsMenu),
    open('').then(keepsDrag),
    open('report', { recording: 'live' }).then((page) => keepsHeaderWithBody(page, stall)),
  ]);
  for (const context of browser.contexts()) await context.close();
}

test('the pages in use', async (t) => {
  const launches = Promise.all([launchBrowser(READERS_ZONE), launchFirefox(READERS_ZONE)]);
  t.after(async () => Promise.all((await launches).map((browser) => browser.close())));
  const world = await prepare(t);
  const [server, other] = await Promise.all(
    [world.dir, path.join(world.dir, 'alpha')].map(async (dir) => owned(t, await startServer(dir, ['--allow-host', PROXY.host], { env: WRITERS_ZONE }))),
  );
  const portOf = ({ url }) => new URL(url).port;
  await startProxy(t, PROXY.port, { '/team/stalls/': portOf(server), '/other/': portOf(other) });
  const proxied = `http://${PROXY.host}:${PROXY.port}`;
  const [chromium, firefox] = await launches;
  const tour = async (inner, browser, site) => {
    const page = await watchedPage(browser, (url) => url.startsWith('file:') || new URL(url).origin === new URL(site).origin);
    await useFiles(inner, page, world);
    await page.goto(`${site}#token=${server.token}`);
    await useSite(inner, page, site, world);
    assert.deepEqual(page.problems, []);
    return page;
  };

  await t.test('in Chromium', async (inner) => (await tour(inner, chromium, server.url.split('#')[0])).close());
  // It mostly waits, so it runs beside Firefox.
  const live = useLive(t, chromium, world);
  live.catch(() => {});

  await t.test('in Firefox, through nginx', async (inner) => {
    const page = await tour(inner, firefox, `${proxied}/team/stalls/`);
    await inner.test('two servers behind one proxy keep their tokens apart, and its errors are put into words', async () => {
      await page.goto(`${proxied}/other#token=${other.token}`);
      await page.locator('h1', { hasText: '1 of 1 recording' }).waitFor();
      await other.kill();
      await page.getByLabel('Host').selectOption('alpha');
      await page.locator('.failure', { hasText: /^A proxy answered with 502 Bad Gateway; check that loopscope serve still runs/ }).waitFor();
      await page.goto(`${proxied}/team/stalls/`);
      await page.locator('h1', { hasText: 'of 4 recordings' }).waitFor();
    });
  });
  await t.test('a live recording closes no menu, breaks no drag, and does not run ahead of its report', () => live);
});
