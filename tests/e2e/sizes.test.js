// The sizes of inputs, and the patterns of regexes in every method that runs one.
'use strict';

const assert = require('node:assert/strict');
const path = require('node:path');
const { describe, test } = require('node:test');

const { observe, runLoopscope, stallDuring, versions, withTarget } = require('../support');

const PROGRAM = path.join(__dirname, 'programs', 'sized.js');
const THRESHOLD = ['--threshold', '30'];

const sized = (inputOf, inputLength, inputUnit) => ({ inputOf, inputLength, inputUnit, inputTrend: undefined });
const matching = (regex, length = 900000) => ({ regex, ...sized('regex', length, 'characters') });

const EXPECTED = {
  parse: sized('JSON.parse', 4200000, 'characters'),
  records: { inputOf: 'JSON.parse', inputTrend: 'varying' },
  stringify: sized('JSON.stringify', 150000, 'elements'),
  test: matching('\\s+$', 6001),
  replace: matching('[a-z]+\\d'),
  replaceOften: { regex: '[aeiou]' },
  replaceByFunction: matching('[b-z]+\\d'),
  replaceAll: matching('[c-z]+\\d'),
  match: matching('[d-z]+\\d'),
  matchAll: matching('[e-z]+\\d'),
  split: matching('[f-z]+\\d'),
  literal: { regex: 'total|[g-z]+\\d' },
  built: { regex: '…|…|[a-z]+\\d' },
  callback: { inputLength: undefined },
  sort: sized('sort', 150000, 'elements'),
  shift: sized('shift', 150000, 'elements'),
  search: sized('search', 150000, 'elements'),
  argument: sized('argument', 4000, 'entries'),
  small: { inputLength: undefined },
  rescan: { inputOf: 'regex', inputTrend: 'growing' },
};

async function checkSizes(version, engine) {
  const { report, measured } = await withTarget(PROGRAM, { version }, (target) =>
    observe(target, { args: [...THRESHOLD, '--engine', engine] }),
  );
  const evidenceOf = (step) => stallDuring(report, measured.spans[measured.steps.indexOf(step)]).evidence;
  const seen = Object.entries(EXPECTED).map(([step, fields]) => [
    step,
    Object.fromEntries(Object.keys(fields).map((key) => [key, evidenceOf(step)[key]])),
  ]);
  assert.deepEqual(Object.fromEntries(seen), EXPECTED);

  const { inputLengthMin, inputLengthMax } = evidenceOf('records');
  assert.ok(inputLengthMin >= 83 && inputLengthMax <= 399, `${inputLengthMin} to ${inputLengthMax}`);

  assert.equal(JSON.stringify(report).match(/.{0,80}(ub4dor|41{15}).{0,80}/)?.[0], undefined);

  const messages = report.blockingPatterns.map(({ message }) => message).join('\n');
  assert.match(messages, /JSON\.parse of 4\.2 MB/);
  assert.match(messages, /on a subject of 6,001 characters/);
  assert.match(messages, /sorting 150,000 elements/);
}

describe('each stall has the size of its input', { concurrency: 2 }, () => {
  for (const version of versions.latest) test(`on Node ${version}`, () => checkSizes(version, 'ebpf'));
  test('under ptrace', () => checkSizes(versions.latest[2], 'ptrace'));
});

test('a finding with several sizes says that its time grows faster', async () => {
  const { report } = await withTarget(PROGRAM, { args: ['growing'] }, (target) => observe(target, { args: THRESHOLD }));
  const finding = report.blockingPatterns.find(({ type }) => type === 'regex-heavy');
  assert.equal(finding.evidence.timeGrowth, 'superlinear');
  assert.match(finding.message, /grows faster than its input/);
});

test('dump has the pattern, and the size of its input', () =>
  withTarget(PROGRAM, { args: ['stuck'] }, async (target) => {
    target.go();
    await target.message('blocking');
    const { threads } = JSON.parse((await runLoopscope(['dump', target.pid, '--json'])).stdout);
    const { input, regex } = threads.find(({ role }) => role === 'main');
    assert.deepEqual(input, { of: 'regex', length: 900001, unit: 'characters' });
    assert.equal(regex, '-+$');
    assert.match((await runLoopscope(['dump', target.pid])).stdout, /subject\s+of\s+900,001\s+characters[^]*Pattern\s+\/-\+\$\//);
  }));
