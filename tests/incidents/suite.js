// Makes end-to-end tests of a part of the table.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');

const { loadMode } = require('../accuracy/modes');
const { majorOf, versions } = require('../support');
const { describeMiss } = require('./judge');
const { runIncident, whyNot } = require('./run');

/** `count` of the majors that can run it, starting further along for each next incident. */
function chooseVersions(incident, index, count) {
  const able = versions.latest.filter((version) => majorOf(version) >= (incident.since ?? 0));
  if (incident.everyMajor) return able;
  return Array.from({ length: count }, (_, turn) => able[(index + 2 * turn) % able.length]);
}

/** One preemption at the edge of a turn exceeds 1 ms; timing.test.js holds that bound. */
function withEdgeTolerance(incident) {
  return { ...incident, toleranceMs: Math.max(incident.toleranceMs ?? 0, 25) };
}

/** `mode` is the name of a file in ../accuracy/modes. */
function testIncidents(incidents, { majorsEach = 1, mode: modeName = 'ebpf' } = {}) {
  const mode = loadMode(modeName);
  incidents.forEach((incident, index) => {
    for (const version of chooseVersions(incident, index, majorsEach)) {
      const title = `${incident.name} on Node ${version} (${mode.name})`;
      test(title, { skip: whyNot(incident, version, mode) }, async () => {
        const { checks } = await runIncident(withEdgeTolerance(incident), version, mode);
        assert.deepEqual(checks.filter(({ ok }) => !ok).map(describeMiss), []);
      });
    }
  });
}

module.exports = { chooseVersions, testIncidents, withEdgeTolerance };
