// Each "go" stalls three times, in a function whose name a terminal or a page might obey.
'use strict';

const { onGo, repeat, timed } = require('../../support/program');

const STALL_MS = 120;
const PAUSE_MS = 60;

let sum = 0;
const handlers = {
  '</script>\x1b[2J'() {
    for (let i = 0; i < 1e6; i++) sum = Math.imul(sum ^ i, 31);
  },
};
const [handler] = Object.values(handlers);

onGo(async () => {
  for (let round = 0; round < 3; round++) await timed(() => repeat(handler, STALL_MS), PAUSE_MS);
});
