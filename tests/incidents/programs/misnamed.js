// Plain arithmetic, in functions whose names suggest other causes.
'use strict';

const { calibrate, stallOnGo } = require('../../support/program');

function parseJsonSync(steps) {
  let value = 1;
  for (let i = 0; i < steps; i++) value = Math.sqrt(value + i); // guilty
  return value;
}

function readFileSync(steps) {
  return parseJsonSync(steps);
}

const steps = calibrate(readFileSync);
stallOnGo(() => readFileSync(steps));
