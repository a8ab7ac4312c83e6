// Sets timers all through a stall, each of which refreshes the loop's own clock.
'use strict';

const { repeat, stallOnGo } = require('../../support/program');

let delayMs = 60_000;

function planReminder() {
  let slot = 1;
  for (let i = 0; i < 500_000; i++) slot = Math.sqrt(slot + i); // guilty
  setTimeout(() => slot, delayMs--);
}

stallOnGo(() => repeat(planReminder));
