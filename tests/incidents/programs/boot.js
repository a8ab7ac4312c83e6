// Computes in the entry script, before there is a loop, until the file "configured" appears.
'use strict';

const fs = require('node:fs');

const { announce, onGo } = require('../../support/program');

function primeTable() {
  let seed = 1;
  for (let i = 0; i < 2_000_000; i++) seed = (seed * 48271) % 2147483647; // guilty
  return seed;
}

announce();
while (!fs.existsSync('configured')) primeTable();
onGo(() => {});
