// What the tests of deployments share: programs/orders.js, its right answers, and scratch folders.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const { endOf, markedLines, stallDuring } = require('./report');

const orders = require.resolve('../e2e/programs/orders');
const guiltyFunctions = { 'cpu-hog': 'scoreOrders', 'json-heavy': 'parseOrders' };

/** A wrapper that runs shell lines first. The pid stays the same. */
const after = (lines) => ['sh', '-ec', `${lines}\nexec "$@"`, 'sh'];

/**
 * A wrapper that keeps other load from starving a target. Where the kernel shares CPU out by
 * session, a process's own priority counts only within its session.
 */
const favoured = [
  ...['setsid', 'nice', '-n', '-15'],
  ...after('[ ! -e /proc/self/autogroup ] || echo -15 >/proc/self/autogroup'),
];

/** Checks some fields of the culprit. */
function assertCulprit(stall, expected) {
  const found = Object.keys(expected).map((key) => [key, stall.culprit?.[key]]);
  assert.deepEqual(Object.fromEntries(found), expected);
}

/** `url` is where the target has the program. */
function assertFault(stall, cause, url = orders) {
  const [lineNumber] = markedLines(orders, cause);
  assert.equal(stall.cause, cause);
  assertCulprit(stall, { functionName: guiltyFunctions[cause], url, lineNumber });
}

/** Checks both stalls of one "go". `clockOffsetMs` is how far the target's clock is ahead. */
function assertFaults({ report, measured }, { url, pid, clockOffsetMs = 0 } = {}) {
  const stalls = report.stalls.filter((stall) => !pid || stall.pid === pid);
  for (const cause of Object.keys(guiltyFunctions)) {
    const span = { ...measured[cause], startMs: measured[cause].startMs - clockOffsetMs };
    assertFault(stallDuring({ stalls }, span), cause, url);
  }
}

/** The next stall that `--watch --json` prints and `wanted` accepts. */
async function nextStall(loopscope, wanted) {
  const test = (line) => {
    const event = JSON.parse(line);
    return event.type === 'stall' && wanted(event);
  };
  return JSON.parse(await loopscope.waitForLine({ test, toString: () => String(wanted) }));
}

/** Waits until `--watch --json` has printed the stalls of one "go", and so has named them. */
function bothPrinted(loopscope, measured) {
  const { startMs, durationMs } = measured['json-heavy'];
  return nextStall(loopscope, (stall) => !stall.ongoing && endOf(stall) > startMs + durationMs / 2);
}

/** The summary that ends the output of `--watch --json`. */
function summaryOf(stdout) {
  const summary = JSON.parse(stdout.trim().split('\n').at(-1));
  assert.equal(summary.type, 'summary');
  return summary;
}

/** A folder that anyone may read, and that goes when the test ends. */
function scratchDir(t) {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-test-'));
  fs.chmodSync(dir, 0o755);
  t.after(() => fs.rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** Has a child killed when the test ends. */
function owned(t, child) {
  t.after(() => child.kill());
  return child;
}

module.exports = {
  after,
  assertCulprit,
  assertFault,
  assertFaults,
  bothPrinted,
  favoured,
  nextStall,
  orders,
  owned,
  scratchDir,
  summaryOf,
};
