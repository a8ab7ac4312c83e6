// Stalls in code that does not exist until the first "go".
'use strict';

const vm = require('node:vm');

const { repeat, stallOnGo } = require('../../support/program');

const source = `(function rankResults() {
  let rank = 1;
  for (let round = 1; round < 500000; round++) rank = (rank * 31 + round) % 65521;
  return rank;
})`;

stallOnGo(() => repeat(vm.runInThisContext(source, { filename: '/plugins/rank.js' })));
