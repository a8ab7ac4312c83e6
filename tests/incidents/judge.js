// Compares a report with an incident's right answer. Each check is { aspect, ok, expected, got },
// and its aspect is one of: cause, function, line, timing, evidence, report, false stall,
// one finding.
// A miss that lies in a blind spot of the mode is `ok`, and `excused`.
'use strict';

const assert = require('node:assert/strict');

const { assertNear, markedLines, overlapMs, overlapping } = require('../support');
const { programPath } = require('./stages');

const THRESHOLD_MS = 50;
const MACHINE_CAUSES = ['cpu-throttled', 'cpu-starved', 'paging', 'stopped'];
// Each of the breakdown's figures is rounded.
const ROUNDING_MS = 0.6;

const longest = (spans) => [...spans].sort((a, b) => b.durationMs - a.durationMs)[0];
const check = (aspect, ok, expected, got) => ({ aspect, ok: Boolean(ok), expected, got });
const asText = (value) =>
  typeof value === 'string' ? value : (JSON.stringify(value) ?? 'nothing');
const signed = (ms) => `${ms < 0 ? '' : '+'}${ms.toFixed(2)} ms`;

/** The stall, wake delay or advisory that the incident is about. */
function find({ finding, cause }, { report, measured }) {
  const span = longest(measured.spans);
  if (finding === 'none') return undefined;
  if (finding === 'advisory') return report.advisories.find(({ type }) => type === cause);
  if (finding === 'wake delay') return overlapping(report.wakeDelays, span);
  return span ? overlapping(report.stalls, span) : longest(report.stalls);
}

function checkCause({ cause, finding }, found, report) {
  if (!cause) return [];
  const causes = [cause].flat();
  const seen = finding === 'advisory' ? report.advisories.map(({ type }) => type) : found?.shares;
  const got = `${asText(found?.cause ?? found?.type)}${seen ? ` of ${asText(seen)}` : ''}`;
  // After a late stop, or on an emulated CPU, the code stalls by itself too, and so is the cause.
  const { machineCause, ownMs } = found?.evidence ?? {};
  const isAlsoCode = causes.includes(machineCause) && ownMs >= report.thresholdMs;
  const named = isAlsoCode ? machineCause : (found?.cause ?? found?.type);
  return [check('cause', causes.includes(named), causes.join(' or '), got)];
}

function checkCulprit({ program, culprit, mark }, found) {
  if (!culprit) return [];
  const file = programPath(`${program}.js`);
  const [line] = markedLines(file, mark ? `guilty: ${mark}` : 'guilty');
  const { functionName, url, lineNumber } = found?.culprit ?? {};
  return [
    check('function', functionName === culprit, culprit, asText(functionName)),
    check('line', url === file && lineNumber === line, `${file}:${line}`, `${url}:${lineNumber}`),
  ];
}

function checkTiming(toleranceMs, found, { spans, open }) {
  const span = longest(spans);
  if (!span) return [];
  const expected = `within ${toleranceMs} ms`;
  if (!found) return [check('timing', false, expected, 'nothing')];
  const startErrorMs = found.startMs - span.startMs;
  const lengthErrorMs = open ? 0 : found.durationMs - span.durationMs;
  const ok = Math.max(Math.abs(startErrorMs), Math.abs(lengthErrorMs)) <= toleranceMs;
  return [
    check('timing', ok, expected, `start ${signed(startErrorMs)}, length ${signed(lengthErrorMs)}`),
  ];
}

function checkEvidence({ evidence = {} }, found) {
  return Object.entries(evidence).map(([key, wanted]) => {
    const value = found?.evidence?.[key];
    let ok = value === wanted;
    if (wanted instanceof RegExp) ok = wanted.test(asText(value));
    if (typeof wanted === 'function') ok = wanted(value);
    return check('evidence', ok, `${key} ${wanted.text ?? wanted}`, asText(found?.evidence));
  });
}

/** A turn that only other load stretched past the threshold is a true stall, if the kernel agrees. */
function checkFalseStalls({ control }, found, { report, queuedMs }) {
  if (!control) return [];
  const ownMs = (stall) => stall.durationMs - Math.min(stall.breakdown.runQueueMs, queuedMs);
  const stretched = (stall) => ownMs(stall) < THRESHOLD_MS / 2;
  const invented = report.stalls.filter((stall) => stall !== found && !stretched(stall));
  const got = invented.map(({ cause, durationMs }) => `${cause} of ${durationMs} ms`).join(', ');
  return [check('false stall', invented.length === 0, 'none', got)];
}

const isStallOfCode = ({ finding, cause }) => !finding && !MACHINE_CAUSES.includes(cause);

/** However busy the host, the code's fault is the only finding. */
function checkOneFinding({ cause, partOf = [] }, { blockingPatterns }) {
  const causes = [cause, partOf].flat();
  const ok = blockingPatterns.length === 1 && causes.includes(blockingPatterns[0].type);
  const got = blockingPatterns.map(({ type, culprit }) => `${type} in ${asText(culprit?.functionName)}`);
  return [check('one finding', ok, `only ${causes.join(' or ')}`, got.join(', '))];
}

function assertBreakdownAddsUp({ breakdown, durationMs }) {
  const parts = Object.values(breakdown);
  assert.ok(Math.min(...parts) >= 0, `a part of ${asText(breakdown)} is negative`);
  const sumMs = parts.reduce((sum, ms) => sum + ms);
  assertNear(sumMs, durationMs, ROUNDING_MS, 'the sum of the breakdown');
}

function assertConsistent(incident, found, { report, measured }) {
  report.stalls.forEach(assertBreakdownAddsUp);
  const patterns = report.blockingPatterns.map(({ type }) => type);
  const quiet = report.stalls.length === 0 && report.wakeDelays.length === 0;
  assert.equal(patterns.includes('healthy'), quiet, `the patterns are ${asText(patterns)}`);
  const isTold = patterns.includes(found?.cause) || patterns.includes(incident.partOf);
  if (found?.cause) assert.ok(isTold, `no pattern ${found.cause}`);

  if (found && incident.finding === 'wake delay') {
    const stall = report.stalls.find((other) => overlapMs(other, found) > THRESHOLD_MS / 2);
    assert.ok(!stall, 'the wake delay is also reported as a stall');
  } else if (found && !incident.finding) {
    if (!incident.stage?.exitStatus) {
      assert.equal(found.ongoing, Boolean(incident.ongoing), `ongoing is ${found.ongoing}`);
    }
    // A program measures every stall that begins while loopscope watches.
    const early = found.startedBeforeAttach;
    assert.equal(early, measured.spans.length === 0, `startedBeforeAttach is ${early}`);
  }
  if (found || incident.finding === 'none') incident.also?.({ found, report, measured });
}

function checkReport(incident, found, outcome) {
  try {
    assertConsistent(incident, found, outcome);
    return [check('report', true)];
  } catch (error) {
    return [check('report', false, 'a sound report', error.message.replace(/\s+/g, ' '))];
  }
}

function isExcused(incident, found, aspect, { blindSpots }) {
  if (aspect === 'cause' && (found?.cause ?? 'unknown') !== 'unknown') return false;
  const names = [incident.name, incident.cause].flat();
  return blindSpots.some(
    ({ incidents = names, aspects }) =>
      aspects.includes(aspect) && incidents.some((name) => names.includes(name)),
  );
}

function judge(incident, outcome, mode) {
  const found = find(incident, outcome);
  const toleranceMs = Math.max(incident.toleranceMs ?? 0, mode.toleranceMs);
  const checks = [
    ...checkCause(incident, found, outcome.report),
    ...checkCulprit(incident, found),
    ...(mode.besideHogs
      ? checkOneFinding(incident, outcome.report)
      : [
          ...checkTiming(toleranceMs, found, outcome.measured),
          ...checkEvidence(incident, found),
          ...checkFalseStalls(incident, found, outcome),
          ...checkReport(incident, found, outcome),
        ]),
  ];
  return checks.map((one) =>
    !one.ok && isExcused(incident, found, one.aspect, mode)
      ? { ...one, ok: true, excused: true }
      : one,
  );
}

const describeMiss = ({ aspect, expected, got }) => `${aspect}: expected ${expected}, got ${got}`;

module.exports = { assertBreakdownAddsUp, describeMiss, isStallOfCode, judge, longest };
