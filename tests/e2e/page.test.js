// The HTML page, in Chromium.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { runLoopscope } = require('../support');
const { browserFor, editPage, openPage } = require('../support/browser');
const { scratchDir } = require('../support/deployed');
const { ESCAPED_NAME, observeInvoices } = require('../support/invoices');

const recording = path.join(__dirname, '..', 'recordings', 'version-1');

test('the page', async (t) => {
  const file = path.join(scratchDir(t), 'report.html');
  const [browser, { report, computing, waiting }] = await Promise.all([browserFor(t), observeInvoices(['--html', file])]);
  const page = await openPage(browser, file, { colorScheme: 'dark' });

  const [onCpu, offCpu] = [0, 1].map((index) => page.locator('.flame').nth(index));
  const box = (graph, name) => graph.locator('.d3-flame-graph-label', { hasText: name }).first();
  const markOf = (stall) => page.locator(`.mark[title^="Stall ${stall.id}:"]`);
  const shown = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
  const range = () => page.locator('.range').textContent();

  await t.test('starts with the verdict, in the words of the report', async () => {
    await shown('h1', /Blocked\. \d+ stalls/);
    const [{ type, message, suggestion }] = report.blockingPatterns;
    const first = await page.locator('.finding').first().textContent();
    const explanation = message.split('</script>')[0];
    for (const text of [type, explanation, suggestion]) assert.ok(first.includes(text), text);
  });

  await t.test('has lanes, each with its source', async () => {
    for (const title of ['Stalls', 'Thread state', 'GC pauses']) await shown('.lane-label', title);
    const legend = (name) => page.getByRole('group', { name }).locator('.legend').textContent();
    assert.match(await legend('CPU'), /thread \d+.*process/);
    assert.match(await legend('Heap used'), /v8/);
    assert.match(await legend('Lock wait'), /thread \d+/);
  });

  await t.test('shows the breakdown, line and flame graph of a stall that is clicked', async () => {
    await markOf(computing).click();
    await shown('.stall h2', `Stall ${computing.id}`);
    await shown('.stall .breakdown', 'JavaScript');
    await shown('.stall .source', '// </script><b>guilty</b>');
    await page.getByText(`of stall ${computing.id}`).first().waitFor();
    await box(onCpu, ESCAPED_NAME).waitFor();
    assert.equal(await box(offCpu, 'awaitPrinter').count(), 0);
  });

  await t.test('draws the flame graphs of a range that is dragged over', async () => {
    const whole = await range();
    const lane = page.getByRole('group', { name: 'CPU' }).locator('.u-over');
    await lane.scrollIntoViewIfNeeded();
    const { y } = await lane.boundingBox();
    const { x, width } = await markOf(waiting).boundingBox();
    await page.mouse.move(x + width * 0.25, y + 10);
    await page.mouse.down();
    await page.mouse.move(x + width * 0.75, y + 10, { steps: 3 });
    await page.mouse.up();
    await box(offCpu, 'awaitPrinter').waitFor();
    assert.notEqual(await range(), whole);
    assert.equal(await box(onCpu, ESCAPED_NAME).count(), 0);
    await page.getByRole('button', { name: 'All', exact: true }).click();
    assert.equal(await range(), whole);
  });

  await t.test("takes a drag that starts on a lane's legend", async () => {
    const whole = await range();
    const legend = page.getByRole('group', { name: 'CPU' }).locator('.legend');
    await legend.scrollIntoViewIfNeeded();
    const { x, y, width, height } = await legend.boundingBox();
    await page.mouse.move(x + width * 0.25, y + height / 2);
    await page.mouse.down();
    await page.mouse.move(x + width * 0.5, y + height / 2, { steps: 3 });
    await page.mouse.up();
    assert.notEqual(await range(), whole);
    await page.getByRole('button', { name: 'All', exact: true }).click();
  });

  await t.test('searches for plain text', async () => {
    await box(onCpu, ESCAPED_NAME).waitFor();
    await page.getByRole('searchbox').first().fill('ALERT(1');
    await onCpu.locator('rect[fill="var(--match)"]').first().waitFor();
    assert.match(await onCpu.locator('.matched').textContent(), /^[1-9][\d.]*% matches/);
    await page.getByRole('searchbox').first().fill('');
  });

  await t.test('can be used by keyboard', async () => {
    const whole = await range();
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await page.getByRole('button', { name: 'All', exact: true }).focus();
    await press('Tab', '+');
    const zoomed = await range();
    await press('ArrowLeft');
    assert.equal(new Set([whole, zoomed, await range()]).size, 3);
    await press('0', ...Array(report.stalls.indexOf(waiting) + 1).fill('n'));
    await shown('.stall h2', `Stall ${waiting.id}`);
    await offCpu.getByRole('application').focus();
    await press('ArrowDown', 'Enter');
    await offCpu.locator('g.fade').first().waitFor();
    assert.match(await offCpu.locator('.flame-status').textContent(), /\d+ ms, [\d.]+%/);
  });

  await t.test('is dark or light', async () => {
    const brightness = async () => {
      const colour = await page.evaluate('getComputedStyle(document.body).backgroundColor');
      return Number(colour.match(/\d+/)[0]);
    };
    assert.ok((await brightness()) < 64);
    await page.getByRole('button', { name: 'Light' }).click();
    assert.ok((await brightness()) > 192);
  });

  await t.test("needs nothing else, and keeps the target's text as text", async () => {
    assert.deepEqual(page.problems, []);
    assert.equal(await page.locator('img, .source b').count(), 0);
    const html = fs.readFileSync(file, 'utf8');
    assert.equal(html.match(/<\/script/gi).length, 2);
    assert.doesNotMatch(html, /[^\P{Cc}\n\t]|\u202e/u);
    assert.match(html, /Content-Security-Policy" content="default-src 'none';[^"]*'sha256-/);
    for (const notice of ['Leon Sorokin', 'Mike Bostock', 'Apache License']) {
      assert.ok(html.includes(notice), notice);
    }
  });

  await t.test("shows a recording's other findings and loops, and any resonance", async () => {
    const replayed = `${file}.replayed.html`;
    const message = 'Collections are followed by page faults.';
    assert.equal((await runLoopscope(['report', recording, '--html', replayed])).status, 0);
    editPage(replayed, ({ report: { resonances } }) => {
      resonances.push({ leader: 'gc', follower: 'page-faults', message });
    });
    const other = await openPage(browser, replayed);
    const headline = await other.locator('.headline h1').textContent();
    assert.match(headline, /^Blocked\..* 5 stalls blocked 1 main loop/);
    const note = await other.locator('.resonance').last().textContent();
    assert.equal(note, `correlation gc → page-faults ${message}`);
    await other.locator('summary').click();
    await other.locator('details .finding', { hasText: 'openDrawer' }).waitFor();
    assert.equal(await other.locator('button.mark').count(), 5);
    await other.getByRole('combobox', { name: 'Loop' }).selectOption('pid 9, worker 16');
    assert.equal(await other.locator('button.mark').count(), 0);
    assert.deepEqual(other.problems, []);
  });

  await t.test('is the text report where scripts do not run', async () => {
    const plain = await openPage(browser, file, { javaScriptEnabled: false });
    assert.match(await plain.locator('#plain').innerText(), /<\/script><img src=x/);
    assert.deepEqual(plain.problems, []);
  });
});
