// Drains 700,000 items from the front of an array, which moves all the rest each time.
'use strict';

const { repeat, stallOnGo } = require('../../support/program');

const outbox = Array.from({ length: 700_000 }, (_, id) => id);

function deliverBatch() {
  let delivered = 0;
  for (let i = 0; i < 20; i++) {
    const message = outbox.shift(); // guilty
    if (message !== undefined) delivered++;
  }
  return delivered;
}

stallOnGo(() => repeat(deliverBatch));
