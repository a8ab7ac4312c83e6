// An endless loop. Holds as many megabytes of heap as its argument.
'use strict';

const { announce } = require('../../support/program');
const { fillHeap } = require('./ballast');

const chunks = fillHeap(Number(process.argv[2]));

setImmediate(function spin() {
  announce();
  while (chunks.length >= 0);
});
