// Reading a report against what a program measured and marked.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');

const endOf = (span) => span.startMs + span.durationMs;
const overlapMs = (a, b) => Math.min(endOf(a), endOf(b)) - Math.max(a.startMs, b.startMs);

/**
 * The stall (or wake delay, or pause) that overlaps a measured span most, if any does.
 * Choosing by time keeps a test blind to extra stalls that a busy machine causes.
 */
function overlapping(events, span) {
  return events
    .filter((event) => overlapMs(event, span) > 0)
    .sort((a, b) => overlapMs(b, span) - overlapMs(a, span))[0];
}

/** The stall during a measured span; fails when there is none. */
function stallDuring(report, span) {
  const stall = overlapping(report.stalls, span);
  const seen = report.stalls.map(({ startMs, durationMs, cause }) => ({
    startMs,
    durationMs,
    cause,
  }));
  assert.ok(stall, `no stall during ${JSON.stringify(span)}, only ${JSON.stringify(seen)}`);
  return stall;
}

/** The numbers of the lines of a file that end in the comment "// MARK". */
function markedLines(file, mark = 'guilty') {
  const lines = fs.readFileSync(file, 'utf8').split('\n');
  const found = lines.flatMap((line, index) => (line.endsWith(`// ${mark}`) ? [index + 1] : []));
  assert.ok(found.length > 0, `${file} has no line marked "// ${mark}"`);
  return found;
}

function assertNear(actual, expected, tolerance, what) {
  assert.ok(
    Math.abs(actual - expected) <= tolerance,
    `${what}: got ${actual}, expected ${expected} ± ${tolerance}`,
  );
}

module.exports = { assertNear, endOf, markedLines, overlapMs, overlapping, stallDuring };
