// Steps towards a bound that it always misses.
'use strict';

const { sayBlocking, stallOnGo } = require('../../support/program');

function lastPage(total, step) {
  let offset = 0;
  while (offset !== total) offset = (offset + step) % 1_000_000; // guilty
  return offset;
}

stallOnGo(() => {
  sayBlocking();
  lastPage(1001, 20);
});
