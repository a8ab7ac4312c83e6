// A package is not blamed for the application's callback, nor named as the home of that function.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');

const { observe, stallDuring, withTarget } = require('../support');
const { favoured } = require('../support/deployed');

const script = require.resolve('./programs/ranking');

// From a callback that costs nothing to one that is nearly all: between them, both have a share.
for (const rounds of [0, 40, 80, 160, 2000]) {
  test(`_.sortBy with a callback of ${rounds} rounds`, async () => {
    const { report, measured } = await withTarget(script, { args: [rounds], wrapper: favoured }, observe);
    const { evidence } = stallDuring(report, measured.spans[0]);
    const { message, suggestion } = report.blockingPatterns.find(({ type }) => type === 'cpu-hog');

    assert.equal(evidence.package, evidence.function === 'rankOf' ? undefined : 'lodash');
    if (evidence.function === 'rankOf') assert.doesNotMatch(message + suggestion, /lodash/);
    if (rounds === 0) assert.equal(evidence.package, 'lodash');
    if (rounds === 2000) assert.equal(evidence.function, 'rankOf');
  });
}
