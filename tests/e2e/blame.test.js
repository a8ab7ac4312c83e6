// Which route a stall is blamed on, on real frameworks under load.
'use strict';

const assert = require('node:assert/strict');
const { test } = require('node:test');

const { versions } = require('../support');
const { blameUnderLoad, blockingCalls } = require('../support/web-client');

const WITHOUT_SDK = [['--requests'], [], ['--engine', 'ptrace']];

for (const [index, version] of versions.latest.entries()) {
  // `make bench` plays every pairing.
  const [traced, framework] = index % 2 ? ['fastify', 'express'] : ['express', 'fastify'];
  const ways = [
    [[traced, 'sdk'], ['--requests']],
    [[framework], WITHOUT_SDK[index % WITHOUT_SDK.length]],
  ];

  for (const [args, flags] of ways) {
    test(`${[...args, ...flags].join(' ')} on Node ${version} has each guilty route named`, async () => {
      const { blames } = await blameUnderLoad({ version, args, flags, lines: blockingCalls, rounds: 1 });
      assert.equal(blames.length, blockingCalls.length);
      assert.deepEqual(
        blames.filter(({ route, named, inferred }) => named !== route || inferred),
        [],
      );
    });
  }
}
