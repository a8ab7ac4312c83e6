// Stalls keep their names after ordinary turns have filled the table of names.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');

const { stallDuring, startLoopscope, withTarget } = require('../support');
const { scratchDir } = require('../support/deployed');
const { eventually } = require('../support/inspected');

const program = `${__dirname}/programs/many-functions.js`;
const STALLS = [
  ['json-heavy', 'parseFeed', /^JSON\.parse/],
  ['crypto-heavy', 'hashPassword', /^pbkdf2Sync/],
  ['compression', 'pack', /^gzipSync/],
  ['child-process', 'convert', /^execSync/],
];

test('a recording names the cause, function and line of stalls once the table is full', (t) =>
  withTarget(program, {}, async (target) => {
    const dir = scratchDir(t);
    const recorder = startLoopscope(['agent', target.pid, '-o', dir, '--sample-rate', 1000]);
    t.after(() => recorder.kill());
    await recorder.waitForLine(/more frames were seen than can be kept/, { fd: 2 });
    // The first "go" only ends the flood of names. Until the recorder has caught up, it is blind.
    await target.run();
    await eventually(() => assert.match(fs.readFileSync(`/proc/${recorder.process.pid}/wchan`, 'utf8'), /poll/));
    const spans = [];
    while (spans.length < STALLS.length) spans.push(...(await target.run()).spans);
    await recorder.interrupt();

    const [recording] = fs.readdirSync(dir);
    const report = await startLoopscope(['report', `${dir}/${recording}`, '--json']).report();
    for (const [i, [cause, name, source]] of STALLS.entries()) {
      const stall = stallDuring(report, spans[i]);
      assert.deepEqual([stall.cause, stall.culprit?.functionName], [cause, name]);
      assert.match(stall.culprit.source, source);
    }
  }));
