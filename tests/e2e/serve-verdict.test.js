// The list of `loopscope serve` gives each report's verdict, under any filter, in Chromium.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { root, startLoopscope, startTarget } = require('../support');
const { DRAGS, browserFor, dragOver, openSite } = require('../support/browser');
const { favoured, owned, scratchDir } = require('../support/deployed');
const { copyRecording, startServer } = require('../support/served');

const fixture = path.join(root, 'tests', 'recordings', 'version-1');
const halfStalled = require.resolve('./programs/half-stalled');
const outage = require.resolve('./programs/outage');
// More than a recording's label names. Only the last works.
const SERVICES = ['idle-1', 'idle-2', 'idle-3', 'idle-4', 'busy'];
const PATIENCE_MS = 2500;
const START_MS = Date.parse('2026-12-25T03:00:00Z');

function startService(t, name, script) {
  const dir = scratchDir(t);
  fs.writeFileSync(path.join(dir, 'package.json'), JSON.stringify({ name }));
  fs.writeFileSync(path.join(dir, 'main.js'), `require(${JSON.stringify(script)})`);
  return startTarget(path.join(dir, 'main.js'), { wrapper: favoured }).then((target) => owned(t, target));
}

/** Gives the report of the run. */
async function record(t, dir, targets, during, flags = []) {
  const command = ['record', ...targets.map(({ pid }) => pid), '-o', dir, '--json', '-t', 150];
  const recorder = owned(t, startLoopscope([...command, ...flags], { wrapper: favoured }));
  await recorder.watching();
  await during(recorder);
  return JSON.parse((await recorder.interrupt()).stdout);
}

/** One route only fails, and another's clients give up. */
async function callBrokenRoutes({ ready: { port } }) {
  const call = (route, options) => fetch(`http://127.0.0.1:${port}${route}`, options);
  const hangs = () => call('/hangs', { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {});
  await Promise.all(Array.from({ length: 10 }, () => [call('/fails'), hangs()]).flat());
  await call('/works');
}

test("the list gives the reports' verdicts", async (t) => {
  const dir = scratchDir(t);
  const [browser, broken, ...targets] = await Promise.all([
    browserFor(t),
    startService(t, 'broken', outage),
    ...SERVICES.map((name) => startService(t, name, halfStalled)),
  ]);
  const busy = targets.at(-1);
  const [report] = await Promise.all([
    record(t, path.join(dir, 'mixed'), targets, () => busy.run()),
    record(t, path.join(dir, 'outage'), [broken], () => callBrokenRoutes(broken), ['--requests']),
  ]);
  // The recorder ends with its target, and a Ctrl-C in its last steps would kill it.
  await record(t, path.join(dir, 'crash'), [targets[1]], (recorder) => targets[1].kill().then(() => recorder.wait()));
  for (const name of ['sound', 'damaged']) {
    copyRecording(fixture, path.join(dir, name), { startMs: START_MS, host: name });
  }
  fs.writeFileSync(path.join(dir, 'damaged/00000002.shard'), 'not a shard');

  const server = owned(t, await startServer(dir));
  const page = await openSite(browser, server.url);
  const rowOf = (name) => page.locator('.recording', { has: page.getByText(name, { exact: true }) });
  const visit = async (query) => {
    await page.goto(server.urlOf('', query));
    await page.locator('.overview[aria-busy=false]').waitFor();
    return page.locator('h1').textContent();
  };

  await t.test('with the share of the loop that stalled most', async () => {
    const { stalledMs, watchedMs } = report.loops.find(({ pid }) => pid === busy.pid);
    await visit({});
    const cell = await rowOf('mixed').locator('td.number').nth(1).textContent();
    assert.ok(Math.abs(parseFloat(cell) - (100 * stalledMs) / watchedMs) < 1, cell);
    assert.ok(cell.endsWith(`pid ${busy.pid}`), cell);
  });

  await t.test('of the chosen service only, also in its report', async () => {
    assert.equal(await visit({ service: 'idle-1' }), 'Healthy. No stall in 1 recording');
    assert.equal(await page.locator('.mark, .group').count(), 0);
    await rowOf('mixed').getByRole('link').click();
    assert.match(await page.locator('.verdict h1').textContent(), /^Healthy/);
  });

  await t.test('also of a service that starts late, or comes last', async () => {
    assert.equal(await visit({ service: 'busy' }), 'Blocked. 1 of 1 recording had findings');
    assert.equal(await page.locator('a.mark').count(), 5);
  });

  await t.test('also of a damaged recording', async () => {
    const { state } = JSON.parse((await server.get('/api/report?recording=damaged')).text).report;
    assert.equal(state, 'blocked');
    for (const filter of [state, 'damaged']) {
      assert.match(await visit({ host: 'damaged', state: filter }), /^Blocked\. 1 of 1/);
      assert.ok(await page.locator('.group').count());
    }
  });

  await t.test('also where nothing stalled', async () => {
    assert.equal(await visit({ state: 'crashed' }), 'Crashed. 1 of 1 recording had findings');
    assert.equal(await visit({ service: 'broken' }), 'Degraded. 1 of 1 recording had findings');
    assert.deepEqual((await page.locator('.group').allTextContents()).sort(), [
      'requests-failingGET /fails broken1 of 1 recording, on 1 host10––',
      'requests-hangingGET /hangs broken1 of 1 recording, on 1 host10––',
    ]);
    await rowOf('outage').getByRole('link').click();
    const route = await page.locator('.routes tr', { hasText: '/hangs' }).innerText();
    assert.match(route, /\s10(\s+–){4}\s+0$/);
    assert.doesNotMatch(await page.locator('main').innerText(), /undefined|NaN|null/);
  });

  await t.test('also of a copy that holds what a larger one lacks', async () => {
    const [larger, later] = ['a', 'b'].map((folder) => path.join(dir, folder, 'twin'));
    for (const twin of [larger, later]) copyRecording(fixture, twin, { startMs: START_MS, host: 'twins' });
    fs.copyFileSync(path.join(later, '00000001.shard'), path.join(larger, '00000001.shard'));
    fs.writeFileSync(path.join(larger, '00000002.shard'), Buffer.alloc(1 << 20));
    fs.truncateSync(path.join(later, '00000001.shard'), 4096);
    await server.listing({ host: 'twins' }, (known) => known['a/twin'] && known['b/twin']);
    assert.match(await visit({ host: 'twins' }), / of 2 recordings/);
    assert.match(await page.locator('.caveats').innerText(), /2 folders hold overlapping parts/);
  });

  await t.test('and a drag over a strip or its ruler chooses that time', async () => {
    const { startMs, endMs } = (await server.listing()).sound;
    const drags = { '.recording .strip': DRAGS, '.strip.ticks': DRAGS.slice(1, 2) };
    for (const [selector, some] of Object.entries(drags)) {
      for (const drag of some) {
        await visit({ host: 'sound' });
        await dragOver(page.locator(selector), drag);
        const { searchParams } = new URL(await page.evaluate('location.href'));
        const shares = ['from', 'to'].map((end) => (searchParams.get(end) - startMs) / (endMs - startMs));
        for (const [i, share] of shares.entries()) {
          assert.ok(Math.abs(share - drag.expected[i]) < 0.01, `${selector}, ${drag.name}: ${shares}`);
        }
      }
    }
  });

  assert.deepEqual(page.problems, []);
});
