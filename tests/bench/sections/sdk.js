// What the span SDK costs an Express service.
'use strict';

const { setTimeout: sleep } = require('node:timers/promises');

const { compare } = require('../paired');
const { asLoss } = require('../statistics');
const { underLoopscope } = require('../tools');
const { ask, measureThroughput, withPausedTarget, withTwins } = require('../workloads');

const workload = { file: 'express-spans.js', connections: 32 };
// By then the SDK has seen that its lease is over, and has turned its hooks off.
const LAPSE_MS = 1000;

async function withSdk(target, action) {
  await ask(target, 'use-sdk');
  const result = await action();
  await ask(target, 'leave-sdk');
  return result;
}

async function whileFollowed(target, action) {
  const result = await underLoopscope(target, { loopscopeArgs: ['--requests'] }, action);
  await sleep(LAPSE_MS);
  return result;
}

// In this order, since V8's promises stay a little slower once they have had hooks.
const states = [
  ['The SDK, while nobody listens', withSdk],
  ['`--requests`, without the SDK', whileFollowed],
  [
    '`--requests` and the SDK, recording',
    (target, action) => withSdk(target, () => whileFollowed(target, action)),
  ],
];

async function sdk(settings) {
  const rows = [];
  await withTwins(
    (use) => withPausedTarget(workload, settings.version, use),
    async (twins) => {
      for (const [title, within] of states) {
        const during = (target, _settings, action) => within(target, action);
        const tool = { pairs: 320, neverStops: true, during };
        const { ratio, pairs } = await compare(twins, tool, settings, measureThroughput);
        rows.push([title, asLoss(ratio), pairs]);
      }
    },
  );
  return {
    heading: 'Spans',
    note: 'Express, 32 connections, three spans a request. With 95% confidence intervals.',
    columns: ['State', 'Throughput lost', 'Pairs of windows'],
    rows,
  };
}

module.exports = { sections: { sdk } };
