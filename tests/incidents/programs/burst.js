// An idle service gets a burst of requests, each of 15 ms of CPU in a turn of its own.
'use strict';

const { beginSpan, calibrate, onGo } = require('../../support/program');
const { compute } = require('./data');

const steps = calibrate(compute, 15);

onGo(async () => {
  for (let request = 0; request < 24; request++) {
    await new Promise(setImmediate);
    const endSpan = beginSpan();
    compute(steps);
    endSpan();
  }
});
