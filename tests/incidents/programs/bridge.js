// Waits for an answer in shared memory that never comes.
'use strict';

const { stallOnGo } = require('../../support/program');

const patienceMs = Number(process.argv[2] ?? 250);
const mailbox = new Int32Array(new SharedArrayBuffer(4));

function askWorker() {
  return Atomics.wait(mailbox, 0, 0, patienceMs); // guilty
}

stallOnGo(askWorker);
