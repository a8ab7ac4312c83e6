// The BPF program on an older kernel than the host's: only loading it there proves that it loads.
'use strict';

const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');

const { assertNear, markedLines, stallDuring } = require('../support');
const { observeInGuest } = require('../support/guest');

const program = path.join(__dirname, 'programs', 'primes.js');
// Under emulation, the few calls around the measured work take tens of milliseconds.
const TOLERANCE_MS = 300;

test("finds a stall and its line on Debian's 6.1 kernel", async () => {
  const { report, measured, release } = await observeInGuest(program, {
    series: '6.1',
    version: 22,
    args: ['--engine', 'ebpf'],
  });
  const [span] = measured.spans;
  const stall = stallDuring(report, span);

  assert.match(release, /^6\.1\./);
  assert.equal(report.engine, 'ebpf');
  assertNear(stall.startMs, span.startMs, TOLERANCE_MS, 'start');
  assertNear(stall.durationMs, span.durationMs, TOLERANCE_MS, 'length');
  assert.equal(stall.cause, 'cpu-hog');
  assert.equal(stall.culprit.functionName, 'countDivisors');
  assert.equal(stall.culprit.url, program);
  assert.equal(stall.culprit.lineNumber, markedLines(program)[0]);
});
