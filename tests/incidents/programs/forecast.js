// One long computation that follows an await, and so runs as a microtask.
'use strict';

const { calibrate, stallOnGo } = require('../../support/program');

function simulateDemand(steps) {
  let level = 1;
  for (let i = 0; i < steps; i++) level = Math.sqrt(level + i); // guilty
  return level;
}

async function handleForecast(settings) {
  const { steps } = await settings;
  return simulateDemand(steps);
}

const settings = Promise.resolve({ steps: calibrate(simulateDemand) });
stallOnGo(() => handleForecast(settings));
