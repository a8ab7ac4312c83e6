// Awaits a promise that is always resolved already, so timers never get to run.
'use strict';

const { nowMs, stallOnGo } = require('../../support/program');

const notYet = Promise.resolve(false);

async function waitForLeader(deadlineMs) {
  do {
    for (let tries = 0; tries < 10_000; tries++) await notYet; // guilty
  } while (nowMs() < deadlineMs);
}

stallOnGo(() => waitForLeader(nowMs() + 250));
