// A sync server works through a backlog of messages.
'use strict';

const drive = require('../drive');

class Outbox {
  entries = [];

  push(message) {
    this.entries.push(message);
  }

  pull() {
    return this.entries.shift(); // guilty
  }
}

function flush(outbox) {
  let bytes = 0;
  for (let message = outbox.pull(); message; message = outbox.pull()) bytes += message.size;
  return bytes;
}

const rooms = Array.from({ length: 5 }, () => new Outbox());

drive(() => {
  for (const outbox of rooms) {
    for (let id = 0; id < 25_000; id++) outbox.push({ id, size: id % 512 });
    flush(outbox);
  }
});
