// Stalls twice: in code that was compiled at start-up, then in a module that it has just loaded.
'use strict';

const { calibrate, onGo, timed } = require('../../support/program');

function builtInFilter(steps) {
  let value = 1;
  for (let i = 0; i < steps; i++) value = Math.sqrt(value + i);
  return value;
}

const steps = calibrate(builtInFilter);

onGo(async () => {
  await timed(() => builtInFilter(steps));
  const { compute } = require('../programs/data');
  await timed(() => compute(steps));
});
