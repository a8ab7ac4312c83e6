// `loopscope heap` on a stripped Node: the whole answer where exported symbols suffice, else a refusal.
'use strict';

const assert = require('node:assert/strict');
const { execFile } = require('node:child_process');
const path = require('node:path');
const { describe, test } = require('node:test');
const { promisify } = require('node:util');

const { programOf } = require('../leaks/judge');
const { assertRefused, nodePath, startLoopscope, withTarget } = require('../support');
const { scratchDir } = require('../support/deployed');

async function withStripped(t, major, use) {
  const node = path.join(scratchDir(t), 'node');
  await promisify(execFile)('strip', ['-o', node, nodePath(major)]);
  return withTarget(programOf('sessions.js'), { node }, use);
}

describe('a stripped Node', { concurrency: true }, () => {
  test('22 is read', (t) =>
    withStripped(t, 22, async ({ pid }) => {
      const { classes } = await startLoopscope(['heap', pid, '--once', '--json']).report();
      assert.ok(classes.some(({ name }) => name === 'Session'), JSON.stringify(classes));
    }));

  test('24 is refused, with the reason and a remedy', (t) =>
    withStripped(t, 24, ({ pid }) => assertRefused(['heap', pid], /as in a stripped Node.*use an official build/)));
});
