// Logs synchronously with pino. With "nonblocking", a full pipe makes pino sleep and retry.
'use strict';

const pino = require('pino');

const { sayBlocking, stallOnGo } = require('../../support/program');

// Touching process.stdout makes a pipe non-blocking.
const dest = process.argv[2] === 'nonblocking' ? process.stdout.fd : 1;
const logger = pino(pino.destination({ dest, sync: true }));
const payload = 'x'.repeat(1000);

function recordAccess() {
  for (let request = 0; request < 100; request++) {
    logger.info({ request, payload }, 'served'); // guilty
  }
}

stallOnGo(() => {
  sayBlocking();
  recordAccess();
});
