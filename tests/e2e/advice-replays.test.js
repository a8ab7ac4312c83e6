// A recording holds no advice, so a replay gets today's. Where no known fault fits, none is given.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');

const { recordingOf } = require('../incidents/recorded');
const { runLoopscope } = require('../support');

const ADVICE = {
  'advisory-regex-heavy': 'regex-nested-repeat',
  'advisory-sync-io': 'sync-read',
  'already-stuck-in-regex': 'regex-nested-repeat',
  'array-shift': 'array-shift',
  'atomics-wait': 'atomics-wait',
  brotli: 'sync-brotli',
  'clone-per-request': 'structured-clone',
  'freezer-v2': 'stopped-by-freezer',
  hash: 'sync-hash',
  'json-parse': 'json-parse',
  'json-stringify': 'json-stringify',
  'near-heap-limit': 'heap-full',
  'paused-terminal': 'output-to-terminal',
  pbkdf2: 'sync-pbkdf2',
  'pino-retry-sleep': 'logger-sleeps',
  'reverse-dns': 'sync-dns-lookup',
  scrypt: 'sync-scrypt',
  sigstop: 'stopped-by-signal',
  'spawn-from-large-process': 'fork',
  'sqlite-busy': 'sqlite-locked',
  'sqlite-query': 'sqlite-query',
  'stacks-with-source-maps': 'source-mapped-stacks',
  throwing: 'stack-capture',
  'tls-per-request': 'tls-context',
  'vm-per-request': 'vm-context-per-call',
};
const PLAIN_COMPUTING = ['addon-computing', 'advisory-cpu-hog', 'misleading-names', 'nested-loops', 'one-costly-line'];

async function firstAnswer(name) {
  const { status, stdout, stderr } = await runLoopscope(['report', recordingOf({ name }), '--json']);
  assert.equal(status, 0, stderr);
  const { blockingPatterns, advisories } = JSON.parse(stdout);
  return blockingPatterns.find(({ evidence }) => evidence) ?? advisories[0];
}

for (const [name, id] of Object.entries(ADVICE)) {
  test(`${name} gets ${id}`, async () => assert.equal((await firstAnswer(name)).evidence.advice, id));
}

for (const name of PLAIN_COMPUTING) {
  test(`${name} gets no confident advice`, async () => {
    const { evidence, suggestion } = await firstAnswer(name);
    assert.equal(evidence.advice, undefined);
    assert.match(suggestion, /^No known fault fits/);
  });
}
