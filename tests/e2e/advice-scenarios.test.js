// Each fault of tests/advice/scenarios gets its row of advice, at the application's line.
// The files are spread over the Node majors. NODE_MAJOR runs all on one, and SCENARIOS chooses some.
'use strict';

const assert = require('node:assert/strict');
const path = require('node:path');
const { before, describe, test } = require('node:test');

const { groupScenarios, listScenarios } = require('../advice/catalog');
const { watchGroup } = require('../advice/session');
const { majorOf, versions } = require('../support');

const majors = versions.latest.map(majorOf);
const majorFor = ({ fileIndex }) => Number(process.env.NODE_MAJOR ?? majors[fileIndex % majors.length]);

// A row goes by shares of the samples, and these stalls are short. More samples, and code that is
// compiled alike in each run, keep chance out of the answer. advice/show.js runs without either.
function watchSteadily(group) {
  const noInlining = ['--no-turbo-inlining', ...(group.major > 18 ? ['--no-maglev-inlining'] : [])];
  return watchGroup({ ...group, flags: [...noInlining, ...group.flags] }, ['--sample-rate', 3000]);
}

// Some chance remains, and among this many scenarios it shows. One that is chosen must not miss.
const MISSES_MAX = process.env.SCENARIOS ? 0 : 2;
const misses = [];

/** The line must be right. A wrong or missing row counts as a miss. */
function checkAdvice(scenario, { error, answer, ordinary }) {
  assert.ifError(error);
  assert.ok(answer, 'the fault made no stall and no finding');
  const { evidence, culprit } = answer;
  const seen = JSON.stringify({ cause: answer.type ?? answer.cause, evidence, culprit });
  if (evidence.advice !== scenario.id) misses.push(`${scenario.name}: ${seen}`);
  if (scenario.culprit !== false) {
    assert.ok(culprit?.url === scenario.file && scenario.guiltyLines.includes(culprit.lineNumber), seen);
  }
  if (ordinary) {
    assert.ok(ordinary.stall, 'the ordinary work made no stall');
    if (ordinary.stall.evidence.advice === scenario.id) misses.push(`${scenario.name}: ordinary work was taken for the fault`);
  }
}

describe('scenarios', { concurrency: 2 }, () => {
  for (const group of groupScenarios(listScenarios(), majorFor)) {
    describe(`${path.basename(group.scenarios[0].file)} on Node ${group.major}`, () => {
      let results;
      before(async () => (results = await watchSteadily(group)));
      for (const scenario of group.scenarios) {
        test(`${scenario.name} is found at its line`, () => checkAdvice(scenario, results.get(scenario)));
      }
    });
  }
});

test(`at most ${MISSES_MAX} scenarios miss their row of advice`, (t) => {
  assert.ok(misses.length <= MISSES_MAX, misses.join('\n'));
  for (const miss of misses) t.diagnostic(`missed ${miss}`);
});
