// Retries through process.nextTick, which never yields to the loop.
'use strict';

const { nowMs, stallOnGo } = require('../../support/program');

let attempts = 0;
let deadlineMs;
let giveUp;

function tryAgain() {
  if (++attempts % 10_000 === 0 && nowMs() > deadlineMs) giveUp();
  else process.nextTick(tryAgain); // guilty
}

stallOnGo(() => {
  deadlineMs = nowMs() + 250;
  process.nextTick(tryAgain);
  return new Promise((resolve) => (giveUp = resolve));
});
