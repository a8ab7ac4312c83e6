// Fills the heap with small objects.
'use strict';

const CHUNK_LENGTH = 100_000;

function fillHeap(megabytes) {
  const chunks = [];
  while (process.memoryUsage().heapUsed < megabytes * 2 ** 20) {
    chunks.push(Array.from({ length: CHUNK_LENGTH }, (_, id) => ({ id, tags: [id] })));
  }
  return chunks;
}

module.exports = { fillHeap };
