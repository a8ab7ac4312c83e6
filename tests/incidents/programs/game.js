// A loop that never sleeps, spinning on setImmediate, with one long turn in the middle.
'use strict';

const { setTimeout: sleep } = require('node:timers/promises');

const { onGo, repeat, timed } = require('../../support/program');

let frame;

function tick() {
  frame = setImmediate(tick);
}

function planRoutes() {
  let distance = 1;
  for (let i = 0; i < 200_000; i++) distance = Math.sqrt(distance + i); // guilty
  return distance;
}

onGo(async () => {
  tick();
  await timed(() => repeat(planRoutes), 400);
  await sleep(200);
  clearImmediate(frame);
});
