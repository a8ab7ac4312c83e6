// One function takes most of the CPU in 2 ms turns; another, once, takes 120 ms.
'use strict';

const { onGo, repeat, shortTurns, timed } = require('../../support/program');

function drawTile() {
  let shade = 1;
  for (let i = 0; i < 10_000; i++) shade = Math.sqrt(shade + i);
  return shade;
}

function rebuildIndex() {
  let rank = 1;
  for (let i = 0; i < 200_000; i++) rank = Math.sqrt(rank + 2 * i); // guilty
  return rank;
}

onGo(async () => {
  await shortTurns(drawTile, { turnMs: 2, durationMs: 500 });
  await timed(() => repeat(rebuildIndex, 120));
  await shortTurns(drawTile, { turnMs: 2, durationMs: 500 });
});
