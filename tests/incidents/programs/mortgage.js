// One costly line among cheap ones, which calls into V8's maths library.
'use strict';

const { repeat, stallOnGo } = require('../../support/program');

function projectBalance(principal, months) {
  let total = 0;
  for (let month = 1; month <= months; month++) {
    const rate = 0.003 + month * 1e-9;
    const growth = Math.pow(1 + rate, month / 977) * Math.cos(month) * Math.log(month); // guilty
    total += principal * growth;
  }
  return total;
}

stallOnGo(() => repeat(() => projectBalance(250_000, 50_000)));
