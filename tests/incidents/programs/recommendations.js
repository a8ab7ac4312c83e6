// Compares one customer with all the others, in plain JavaScript.
'use strict';

const { calibrate, stallOnGo } = require('../../support/program');

const ratings = Float64Array.from({ length: 4096 }, (_, i) => 1 + ((i * 7) % 5));

function affinity(offset) {
  let sum = 0;
  for (let i = 0; i < 2048; i++) sum += Math.sqrt(ratings[i] * ratings[i + offset]); // guilty
  return sum;
}

function bestMatch(customers) {
  let best = 0;
  for (let customer = 0; customer < customers; customer++) {
    best = Math.max(best, affinity(customer % 2048));
  }
  return best;
}

const customers = calibrate(bestMatch);
stallOnGo(() => bestMatch(customers));
