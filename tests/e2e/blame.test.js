// Which route a stall is blamed on, on real frameworks under load.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');

const { versions } = require('../support');
const { blameUnderLoad, blockingCalls } = require('../support/web-client');

// Without the SDK these can be known: the block and the read, or the answer, share a callback.
const KNOWABLE = ['/at-once/:id', '/after-body', '/after-timer', '/after-file'];

for (const [index, version] of versions.latest.entries()) {
  // `make bench` plays every pairing.
  const [traced, framework] = index % 2 ? ['fastify', 'express'] : ['express', 'fastify'];

  test(`with the SDK, ${traced} on Node ${version} has each guilty route named`, async () => {
    const args = [traced, 'sdk'];
    const { blames } = await blameUnderLoad({ version, args, lines: blockingCalls, rounds: 1 });
    assert.equal(blames.length, blockingCalls.length);
    assert.deepEqual(
      blames.map(({ named }) => named),
      blames.map(({ route }) => route),
    );
  });

  test(`without it, ${framework} on Node ${version} has no wrong route named`, async () => {
    const args = [framework];
    const { blames } = await blameUnderLoad({ version, args, lines: blockingCalls, rounds: 2 });
    const wrong = blames.filter(({ route, named }) => named !== null && named !== route);
    assert.deepEqual(wrong, []);
    // Under Express, the service answers in another function than the one that blocks.
    for (const route of KNOWABLE.filter((one) => framework === 'fastify' || one !== '/after-timer')) {
      const blame = blames.find(({ named }) => named === route);
      assert.equal(blame?.inferred, /timer|file/.test(route), route);
    }
  });
}
