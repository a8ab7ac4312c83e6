// For a target that runs both with and without the SDK.
'use strict';

const { executionAsyncId } = require('node:async_hooks');
const { setTimeout: sleep } = require('node:timers/promises');

const untraced = (_, work) => work();

/** The SDK's trace() and span() if `way` is "sdk", and a wait until it has seen loopscope's lease. */
function tracing(way) {
  if (way !== 'sdk') return { trace: untraced, span: untraced, untilRecorded: async () => {} };
  const { span, trace } = require('../../sdk');
  const untilRecorded = async () => {
    do await trace(undefined, () => sleep(5));
    while (!executionAsyncId());
  };
  return { trace, span, untilRecorded };
}

module.exports = { tracing };
