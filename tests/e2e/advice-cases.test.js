// Faults from public bug reports get the real fix. The head of each program has the right answer.
'use strict';

const assert = require('node:assert/strict');
const { describe, test } = require('node:test');

const { majorOf, markedLines, observe, versions, withTarget } = require('../support');

// `says` must all be in the message or the suggestion. Without `at`, the marked line is on no stack.
const CASES = {
  'abort-listeners': {
    at: 'startJob',
    advice: 'event-target-listeners',
    says: [/Node's addEventListener/, /walks all the listeners/, /leaking/, /Remove each/, /signal of its own/],
  },
  'agent-per-call': {
    at: 'charge',
    type: 'crypto-heavy',
    advice: 'tls-connection-per-call',
    says: [/each make a new connection/, /one keep-alive agent/],
  },
  'als-instances': {
    maxNode: 22,
    advice: 'async-local-storages',
    says: [/too many/, /victim/, /Share one instance, or disable\(\) each/],
  },
  'env-lookups': { at: 'formatRow', advice: 'process-env', says: [/searches the whole environment/, /once/] },
  'graphql-overlap': { at: 'answer', called: 'graphql', says: [/validat/, /resolvers/, /cache/i, /limit/i] },
  'map-evict': { at: 'remember', advice: 'oldest-entry', says: [/every deleted entry/, /Keep one iterator/, /LRU/] },
  'react-dev-build': { at: ['renderPage', 'Page', 'Row'], advice: 'development-build', says: [/development build/, /NODE_ENV=production/] },
  'sequelize-join': { at: 'loadTeams', called: 'sequelize', says: [/rows/, /hasMany/, /separate: true/] },
  'split2-long-line': { called: 'split2', says: [/quadratic/], never: /backtrack|re2/i },
};

const majors = process.env.NODE_MAJOR ? [Number(process.env.NODE_MAJOR)] : versions.latest.map(majorOf);

async function assertAdvice(script, version, { at, type, advice, called, says, never }) {
  const { report } = await withTarget(script, { version, env: { NODE_ENV: '' } }, (target) =>
    observe(target, { args: ['--threshold', 20] }),
  );
  const findings = report.blockingPatterns.filter(({ evidence }) => evidence.advice);
  const finding = findings.find(({ culprit }) => !at || [at].flat().includes(culprit?.functionName));
  assert.ok(finding, JSON.stringify(report.blockingPatterns.map(({ location, message }) => [location, message])));

  const words = `${finding.message} ${finding.suggestion}`;
  if (at) assert.ok(markedLines(script).includes(finding.culprit.lineNumber), finding.location);
  if (type) assert.equal(finding.type, type);
  if (advice) assert.equal(finding.evidence.advice, advice, words);
  if (called) assert.equal(finding.evidence.calledPackage, called);
  for (const pattern of says) assert.match(words, pattern);
  if (never) assert.doesNotMatch(words, never);
}

// Advice goes by shares of a short stall's samples, which one long collection can tip. So each case
// runs once on each major, and may miss on one.
const MISSES_MAX = majors.length > 1 ? 1 : 0;

// One at a time: a collection that waits for a CPU can outweigh the fault.
describe('reported faults', () => {
  for (const [name, { maxNode = Infinity, ...expected }] of Object.entries(CASES)) {
    test(name, async (t) => {
      const script = require.resolve(`../advice/cases/${name}`);
      const misses = [];
      for (const version of majors.filter((major) => major <= maxNode)) {
        await assertAdvice(script, version, expected).catch((error) => {
          if (!(error instanceof assert.AssertionError)) throw error;
          misses.push(`missed on Node ${version}: ${error.message}`);
        });
      }
      assert.ok(misses.length <= MISSES_MAX, misses.join('\n'));
      for (const miss of misses) t.diagnostic(miss);
    });
  }
});
