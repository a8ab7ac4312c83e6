// An endless loop. Holds as many megabytes of heap as its argument.
'use strict';

const { announce } = require('../../support/program');

const CHUNK_LENGTH = 100_000;

const chunks = [];
while (process.memoryUsage().heapUsed < Number(process.argv[2]) * 2 ** 20) {
  chunks.push(Array.from({ length: CHUNK_LENGTH }, (_, id) => ({ id, tags: [id] })));
}

setImmediate(function spin() {
  announce();
  while (chunks.length >= 0);
});
