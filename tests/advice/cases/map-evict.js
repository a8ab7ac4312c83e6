// Expected: cpu-hog in remember, at the marked line (Map iterator skipping deleted entries).
// Advice must say: a new keys() iterator walks over every deleted entry; keep one iterator, or use a real LRU.
'use strict';

const { stallOnGo } = require('../../support/program');

const cache = new Map();
const capacity = 100000;
let serial = 0;

function remember(key, value) {
  cache.set(key, value);
  if (cache.size <= capacity) return;
  const oldest = cache.keys().next().value; // guilty
  cache.delete(oldest);
}

function ingest(count) {
  for (let i = 0; i < count; i++) remember(`k${serial++}`, i);
}

ingest(capacity);
// Deleted in one pass, since getting here by evicting would take seconds.
for (let i = 0; i < 10000; i++) cache.delete(`k${i}`);
ingest(10000);

stallOnGo(() => ingest(12000));
