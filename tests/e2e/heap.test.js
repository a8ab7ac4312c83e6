// `loopscope heap`. `make accuracy-heap` has every leak on every major.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { describe, test } = require('node:test');

const { examine, faultsOf, programOf } = require('../leaks/judge');
const { assertRefused, Child, runLoopscope, startLoopscope, versions, withTarget } = require('../support');
const { launchBrowser, openPage } = require('../support/browser');
const { scratchDir } = require('../support/deployed');
const { withPtraceOnly } = require('../support/rights');

const stocked = require.resolve('./programs/stocked');
const leakingWorker = require.resolve('./programs/leaking-worker');

const heapOf = (pid, args, options) => startLoopscope(['heap', pid, '--json', ...args], options).report();
const countOf = ({ classes }, name) => classes.find((row) => row.name === name)?.count ?? 0;

/** By name, of the snapshot's objects and closures. */
function snapshotCounts(file) {
  const { snapshot, nodes, strings } = JSON.parse(fs.readFileSync(file, 'utf8'));
  const { node_fields: fields, node_types: [types] } = snapshot.meta;
  const counts = new Map();
  for (let at = 0; at < nodes.length; at += fields.length) {
    const [type, name] = [types[nodes[at]], strings[nodes[at + 1]]];
    const key = type === 'closure' ? `closure ${name}` : type === 'object' && name;
    counts.set(key, (counts.get(key) ?? 0) + 1);
  }
  return counts;
}

describe('heap', { concurrency: 3 }, () => {
  const leaks = ['intervals.js', 'race.js', 'slices.js', 'uploads.js', 'exported.mjs'];

  for (const [index, version] of versions.latest.entries()) {
    test(`Node ${version}: names the class, holder and allocator of ${leaks[index]}`, async () => {
      assert.deepEqual(faultsOf(leaks[index], await examine(leaks[index], version, ['-d', 4])), []);
    });

    test(`Node ${version}: counts as a snapshot does, with CAP_SYS_PTRACE alone, and shows no data`, (t) => {
      const file = `${scratchDir(t)}/heap.heapsnapshot`;
      return withTarget(stocked, { version, args: [file] }, async (target) => {
        const report = await heapOf(target.pid, ['--once'], { wrapper: withPtraceOnly });
        await target.run();
        const expected = snapshotCounts(file);
        for (const name of ['Account', 'Premium', 'Ticket', 'Holding', 'Buffer', 'WeakRef', 'Array', 'closure onReply']) {
          const [count, truth] = [countOf(report, name), expected.get(name)];
          assert.ok(Math.abs(count - truth) <= truth * 0.02, `${name}: ${count}, not ${truth}`);
        }
        assert.equal(countOf(report, 'Discarded'), 0);
        assert.equal(countOf(report, '{region, …}'), target.ready.count);
        assert.equal(report.basis, 'reachable');
        assert.equal(report.holders.filter(({ partOf }) => partOf === null).length, 3);
        assert.ok(!JSON.stringify(report).includes(target.ready.secret));
      });
    });
  }

  test("puts a worker's leak first, finds none in the idle main thread", () =>
    withTarget(stocked, { version: 22, args: ['/dev/null', leakingWorker] }, async ({ pid }) => {
      const report = await heapOf(pid, ['-d', 2], { wrapper: withPtraceOnly });
      assert.equal(report.role, 'worker');
      assert.match(report.message, /^Thumbnail grows by .*\/s\. Held by the Array `rendered` \([\d,]+ entries\) in leaking-worker\.js\.$/);
      assert.deepEqual(report.otherHeaps.map(({ role, grows }) => [role, grows]), [['main', false]]);
      assert.match(report.warnings.join(), /no allocation sites/);
    }));

  test('shows a leak as text and as a page, and compares two reports', (t) =>
    withTarget(programOf('sessions.js'), { version: 24 }, async ({ pid }) => {
      const [page, changes, before, after] = ['heap.html', 'changes.html', 'a.json', 'b.json'].map((name) => `${scratchDir(t)}/${name}`);
      fs.writeFileSync(before, JSON.stringify(await heapOf(pid, ['-d', 1, '--no-sites'])));
      const { stdout } = await runLoopscope(['heap', pid, '-d', 3, '--html', page, '--markdown', `${page}.md`]);
      fs.writeFileSync(after, JSON.stringify(await heapOf(pid, ['-d', 1, '--no-sites'])));
      const held = /Held by the Map `sessions` \([\d,]+ entries\) in sessions\.js\./;
      assert.match(stdout.replace(/\s+/g, ' '), held);
      assert.match(fs.readFileSync(`${page}.md`, 'utf8'), /Held by the Map `sessions` .* in `sessions\.js`[^]*^- \*\*Fix\*\* /m);

      const comparison = await startLoopscope(['compare', before, after, '--json', '--html', changes]).report();
      assert.match(comparison.message, /Session still grows by/);
      assert.equal(comparison.holders[0].class, 'Session');
      assert.ok(comparison.classes.find(({ name }) => name === 'Session').changeBytes > 0);
      await assertRefused(['compare', before, `${__dirname}/../recordings/version-1`], /only BEFORE is a report of `loopscope heap`/);

      const browser = await launchBrowser();
      t.after(() => browser.close());
      const shown = await openPage(browser, page);
      const heldOnPage = new RegExp(held.source.replaceAll('`', ''));
      assert.match(await shown.locator('h1').textContent(), heldOnPage);
      await shown.locator('.holder', { hasText: 'the variable sessions' }).first().waitFor();
      await shown.locator('.heap-table td', { hasText: 'Session' }).first().waitFor();
      await shown.locator('.allocations td', { hasText: 'sessions.js' }).first().waitFor();
      assert.match(await (await openPage(browser, changes)).locator('h1').textContent(), heldOnPage);
    }));

  test('gives what it has when the target exits', () =>
    withTarget(programOf('sessions.js'), { version: 20 }, async (target) => {
      const loopscope = startLoopscope(['heap', target.pid, '--json', '--no-sites', '-d', 60]);
      await loopscope.waitForLine(/^Waiting /, { fd: 2 });
      await target.kill();
      const report = await loopscope.report(2);
      assert.ok(report.exited && countOf(report, 'Session') > 0);
    }));

  test('refuses a process that is not Node', async () => {
    const child = new Child(['sleep', 60]);
    await assertRefused(['heap', child.process.pid], /is not Node\.js/).finally(() => child.kill());
  });
});
