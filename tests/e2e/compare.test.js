// `loopscope compare`, --compare and --fail-on-stall, on a faulty program and its fix.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');

const { runLoopscope, startLoopscope } = require('../support');
const { launchBrowser, openPage } = require('../support/browser');
const { scratchDir } = require('../support/deployed');
const { ESCAPED_NAME, HOSTILE_NAME, withInvoices } = require('../support/invoices');

// Only the program's own stalls reach this, unless the machine is very busy.
const THRESHOLD_MS = 150;
const NEVER_MS = 600_000;

/** Runs loopscope while the program does its work once. Gives { status, stdout, stderr }. */
function during(programArgs, argsFor) {
  return withInvoices(programArgs, async (target) => {
    const loopscope = startLoopscope([...argsFor(target.pid), '-t', THRESHOLD_MS, '-d', 60]);
    try {
      await loopscope.waitForLine(/^(Watching|Recording) /, { fd: 2 });
      await target.run();
      return await loopscope.interrupt();
    } finally {
      await loopscope.kill();
    }
  });
}

async function succeeds(args) {
  const { status, stdout, stderr } = await runLoopscope(args);
  assert.equal(status, 0, stderr);
  return stdout;
}

const compare = async (...args) => JSON.parse(await succeeds(['compare', '--json', ...args]));
const statusOf = ({ functions }, name) => functions.find((f) => f.functionName === name)?.status;

test('comparing a faulty program and its fix', async (t) => {
  const dir = scratchDir(t);
  const [faulty, fixed, saved, html] = ['faulty', 'fixed', 'faulty.json', 'page.html'].map((name) =>
    path.join(dir, name),
  );
  await during([], (pid) => ['record', pid, '-o', faulty]);
  await during(['fixed'], (pid) => ['record', pid, '-o', fixed]);
  const reportText = await succeeds(['report', faulty, '--json']);
  fs.writeFileSync(saved, `\ufeff${reportText.replaceAll('\n', '\r\n')}`);

  await t.test('two recordings', async () => {
    const comparison = await compare(faulty, fixed);
    const { stallsPerMinute, ioWaitPercent } = comparison.metrics;
    const { stalls, window } = JSON.parse(reportText);
    assert.ok(Math.abs(stallsPerMinute.before - (stalls.length * 6e4) / window.durationMs) < 0.01);
    assert.equal(typeof ioWaitPercent.after, 'number');
    assert.ok(comparison.patterns.resolved.some((it) => it.functionName === 'awaitPrinter'));
    assert.equal(statusOf(comparison, HOSTILE_NAME), 'removed');
    assert.equal(statusOf(comparison, 'addUpQuietly'), 'new');
  });

  await t.test('a recording and its report, saved with a BOM and CRLF, do not differ', async () => {
    const { outcome, functions } = await compare(saved, faulty);
    assert.equal(outcome, 'unchanged');
    for (const { before, after } of functions) assert.deepEqual(before, after);
  });

  await t.test("the text escapes the target's names", async () => {
    const text = await succeeds(['compare', fixed, saved]);
    assert.match(text, /^Comparison: (Regressed|Mixed)/);
    assert.match(text, /new +lock-wait +awaitPrinter/);
    assert.doesNotMatch(text, /[^\P{Cc}\n]|\u202e/u);
  });

  await t.test("node-loop-detective's fields are enough", async () => {
    const { summary, heavyFunctions, callStacks, lagEvents } = JSON.parse(reportText);
    const file = path.join(dir, 'detective.json');
    fs.writeFileSync(file, JSON.stringify({ summary, heavyFunctions, callStacks, lagEvents }));
    const comparison = await compare(file, fixed);
    assert.equal(comparison.before.engine, 'node-loop-detective');
    assert.ok(comparison.metrics.worstStallMs.before >= 400);
    assert.equal(comparison.metrics.gcPerMinute.status, 'unknown');
    assert.equal(statusOf(comparison, HOSTILE_NAME), 'removed');
  });

  await t.test('the page has a differential flame graph', async () => {
    const browser = await launchBrowser();
    try {
      for (const before of [faulty, saved]) {
        await compare(before, fixed, '--html', html);
        const page = await openPage(browser, html);
        const colourOf = (hasText) =>
          page.locator('g', { hasText }).first().locator('rect').getAttribute('fill');
        assert.match(await colourOf(ESCAPED_NAME), /--shrank\) 100%/);
        assert.match(await colourOf('addUpQuietly'), /--grew\) 100%/);
        assert.deepEqual(page.problems, []);
        await page.close();
      }
    } finally {
      await browser.close();
    }
  });

  await t.test('--compare adds a line to a watch, whose output can be compared', async () => {
    const { status, stdout } = await during([], (pid) => [
      ...[pid, '--watch', '--json', '--compare', fixed],
      ...['--fail-on-stall', 300],
    ]);
    const last = JSON.parse(stdout.trimEnd().split('\n').at(-1));
    assert.equal(status, 3);
    assert.equal(last.type, 'comparison');
    assert.equal(statusOf(last.comparison, HOSTILE_NAME), 'new');
    const file = path.join(dir, 'watch.jsonl');
    fs.writeFileSync(file, stdout);
    const { metrics } = await compare(fixed, file);
    assert.deepEqual(metrics.stalledPercent, last.comparison.metrics.stalledPercent);
  });

  await t.test('--fail-on-stall gives status 3, and still the result', async () => {
    for (const command of [
      ['report', faulty],
      ['compare', fixed, faulty],
    ]) {
      const { status, stdout, stderr } = await runLoopscope([...command, '--fail-on-stall', 300]);
      assert.equal(status, 3);
      assert.match(stdout, /awaitPrinter/);
      assert.match(stderr, /--fail-on-stall 300 failed: The loop was held for .*\(invoices\.js/);
      await succeeds([...command, '--fail-on-stall', NEVER_MS]);
    }
  });

  await t.test('--fail-on-stall counts a turn under the threshold, in both commands', async () => {
    for (const command of [
      ['report', fixed],
      ['compare', faulty, fixed],
    ]) {
      assert.equal((await runLoopscope([...command, '--fail-on-stall', 1])).status, 3);
    }
  });

  await t.test('bad input gets one line', async () => {
    const untimed = path.join(dir, 'untimed.json');
    fs.writeFileSync(untimed, '{"thresholdMs":150,"window":{"durationMs":1000},"loops":[]}');
    const cases = [
      [[saved], /two runs, not 1/],
      [[saved, path.join(dir, 'none')], /cannot read .*No such file/],
      [[saved, scratchDir(t)], /is no recording/],
      [[__filename, saved], /is not JSON/],
      [['/dev/zero', saved], /over 64 MiB/],
      [[saved, untimed, '--fail-on-stall', 10], /counts stalls from 150 ms/],
      [[saved, saved, '--html', dir], /--html cannot write/],
    ];
    for (const [args, message] of cases) {
      const { status, stdout, stderr } = await runLoopscope(['compare', ...args]);
      assert.deepEqual({ status, stdout }, { status: 1, stdout: '' });
      assert.match(stderr, /^loopscope: .*\n$/);
      assert.match(stderr, message);
    }
  });
});
