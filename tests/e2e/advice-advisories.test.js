// A wrong setting slows every turn a little: no stall, and no function that stands out.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');

const { observe, withTarget } = require('../support');
const { favoured } = require('../support/deployed');

const script = require.resolve('./programs/storefront-pages');

async function adviceUnder(NODE_ENV) {
  const { report } = await withTarget(script, { version: 22, env: { NODE_ENV }, wrapper: favoured }, (target) =>
    observe(target, { args: ['--threshold', 500] }),
  );
  assert.deepEqual(report.stalls, []);
  return report.advisories.map(({ evidence }) => evidence.advice);
}

test('a development build in short turns is an advisory', async () => {
  assert.ok((await adviceUnder('')).includes('development-build'));
});

test('the production build is not', async () => {
  assert.ok(!(await adviceUnder('production')).includes('development-build'));
});
