// Each incident's recording must give the table's answer. This needs no root and no idle machine.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');

const { loadMode } = require('../accuracy/modes');
const { root, runLoopscope } = require('../support');
const { describeMiss, judge } = require('./judge');
const { RECORDED_ROOT, factsFileOf, recordingOf } = require('./recorded');
const { withEdgeTolerance } = require('./suite');
const { incidents } = require('./table');

const moveToCheckout = (key, value) =>
  key === 'url' && value?.startsWith(RECORDED_ROOT) ? root + value.slice(RECORDED_ROOT.length) : value;

for (const incident of incidents) {
  test(`the recording of ${incident.name}`, async () => {
    const remedy = `\`make record-incidents ARGS=${incident.name}\` records it`;
    assert.ok(fs.existsSync(factsFileOf(incident)), `there is none; ${remedy}`);
    const { status, stdout, stderr } = await runLoopscope(['report', recordingOf(incident), '--json']);
    assert.equal(status, 0, stderr);
    const outcome = { ...require(factsFileOf(incident)), report: JSON.parse(stdout, moveToCheckout) };
    const checks = judge(withEdgeTolerance(incident), outcome, loadMode('ebpf'));
    const misses = checks.filter(({ ok }) => !ok).map(describeMiss);
    assert.ok(misses.length === 0, `${misses.join('\n')}\nIf its program has changed, ${remedy}`);
  });
}
