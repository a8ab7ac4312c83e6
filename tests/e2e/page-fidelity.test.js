// The page shows what was chosen, and all of it: drags, searches and lists, in Chromium.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { root, runLoopscope, startLoopscope } = require('../support');
const { DRAGS, dragOver, editPage, launchBrowser, openPage } = require('../support/browser');
const { scratchDir } = require('../support/deployed');

const [till, withRequests] = ['version-1', 'version-1-requests'].map((name) =>
  path.join(root, 'tests', 'recordings', name),
);

/** The ends of the timeline's range, in milliseconds of the day. */
async function shownRange(page) {
  const times = (await page.locator('.range').textContent()).match(/[\d:]{8}\.\d+/g);
  return times.map((time) => Date.parse(`1970-01-01T${time}Z`));
}

test('the page is faithful', async (t) => {
  const dir = scratchDir(t);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const pageOf = async (name, args, edit = () => {}) => {
    const file = path.join(dir, `${name}.html`);
    const { status, stderr } = await runLoopscope([...args, '--html', file]);
    assert.equal(status, 0, stderr);
    editPage(file, edit);
    return openPage(browser, file, { timezoneId: 'UTC' });
  };
  const page = await pageOf('till', ['report', till]);
  const showAll = () => page.locator('.lanes').press('0');

  await t.test('a drag selects from where it began to where it ended, over marks or a chart', async () => {
    const [start, end] = await shownRange(page);
    for (const index of [1, 4]) {
      for (const drag of DRAGS) {
        await dragOver(page.locator('.u-over').nth(index), drag);
        const shares = (await shownRange(page)).map((ms) => (ms - start) / (end - start));
        const rounded = shares.map((share) => Number(share.toFixed(2)));
        assert.deepEqual(rounded, drag.expected, `lane ${index}, ${drag.name}`);
        await showAll();
      }
    }
    assert.equal(await page.evaluate('String(getSelection())'), '');
  });

  await t.test('a drag within a stall is no click on it, and a click is one', async () => {
    const mark = page.locator('button.mark[title*="regex-heavy"]');
    await showAll();
    await dragOver(mark, DRAGS[0]);
    assert.equal(await page.locator('.stall h2').textContent(), 'Worst stalls');
    await mark.click();
    assert.match(await page.locator('.stall h2').textContent(), /^Stall \d/);
  });

  await t.test('a search counts the callers that are not drawn', async () => {
    const timed = await pageOf('timed', ['report', till]);
    const graph = timed.locator('.flame').first();
    const share = async () => parseFloat(await graph.locator('.matched').textContent());
    await timed.getByRole('searchbox').first().fill('node:internal');
    const byDefault = await share();
    await graph.locator('rect[fill="var(--match)"]').first().waitFor();
    await timed.getByLabel('Callers').selectOption('Callers: native too');
    assert.ok((await share()) > 50);
    assert.equal(byDefault, await share());

    const compared = await pageOf('same', ['compare', till, till]);
    await compared.getByRole('searchbox').first().fill('node:internal');
    assert.ok(parseFloat(await compared.locator('.matched').textContent()) > 50);
  });

  await t.test('a comparison shows every changed route, and counts the others', async () => {
    const report = await startLoopscope(['report', withRequests, '--json']).report();
    const route = (name, ms) => ({
      ...{ method: 'GET', route: name, count: 100, failed: 0 },
      ...{ p50Ms: ms, p95Ms: ms, p99Ms: ms },
    });
    const files = [1, 9].map((factor) => {
      const routes = Array.from({ length: 12 }, (_, i) => [
        route(`/noisy-${i}`, 2000 + 20 * factor),
        route(`/slower-${i}`, 2 * factor),
      ]).flat();
      const file = path.join(dir, `${factor}.json`);
      fs.writeFileSync(file, JSON.stringify({ ...report, routes }));
      return file;
    });
    const compared = await pageOf('routes', ['compare', ...files]);
    const table = compared.locator('.changes', { hasText: 'Route:' });
    await table.waitFor();
    assert.equal(await table.locator('tr', { hasText: /slower.*regressed/ }).count(), 12);
    await table.getByRole('button', { name: 'Show 12 more' }).click();
    assert.equal(await table.locator('tr', { hasText: 'noisy' }).count(), 12);
    assert.deepEqual(compared.problems, []);
  });

  await t.test('does not clear a request that may be guilty', async () => {
    const unsure = await pageOf('unsure', ['report', withRequests], ({ report }) => {
      const [request] = report.requests;
      request.mayHaveCaused = request.waitedBehind;
      for (const part of request.parts) part.mayBeOwn = part.kind === 'behind';
    });
    assert.match(await unsure.locator('.waterfall').innerText(), /its own or another's work, in crypto/);
    await unsure.getByRole('button', { name: 'May have caused stall 1' }).click();
    assert.match(await unsure.locator('.stall').innerText(), /May have been caused by\s+GET \/users/i);
  });

  const cut = await pageOf('cut', ['report', withRequests], ({ report }) => {
    const regex = 'a `b` c';
    Object.assign(report.omitted, { requests: 41, findings: 42, wakeDelays: 43 });
    Object.assign(report.blockingPatterns[0], { evidence: { regex }, message: `Matching /${regex}/; see \`here\`.` });
    const calls = { protocol: 'redis', target: 'cache', caller: null, count: 1, failed: 0, totalMs: 1, maxMs: 1 };
    report.calls = Array.from({ length: 30 }, (_, i) => ({ ...calls, statement: `GET key-${i}` }));
  });

  await t.test('says what the report left out, and shows what a table folds away', async () => {
    const text = await cut.locator('main').innerText();
    for (const what of [/41 more such requests/, /42 findings/, /43 wake delays/]) assert.match(text, what);
    await cut.locator('.outgoing').getByRole('button', { name: 'Show 22 more' }).click();
    assert.equal(await cut.locator('.outgoing tbody tr').count(), 30);
    assert.match(await cut.locator(':focus').textContent(), /^GET key-8/);
  });

  await t.test("shows the report's backticks as code, and the target's as they are", async () => {
    const message = cut.locator('.finding p', { hasText: 'Matching' });
    assert.equal(await message.textContent(), 'Matching /a `b` c/; see here.');
    assert.equal(await message.locator('code').textContent(), 'here');
  });

  await t.test('says that the stall of a link is not there', async () => {
    await cut.evaluate('location.hash = "stall=999"');
    await cut.locator('.stall:focus', { hasText: 'Stall 999 is not in this report.' }).waitFor();
  });

  assert.deepEqual(page.problems, []);
});
