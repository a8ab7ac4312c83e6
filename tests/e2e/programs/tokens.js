// Each "go" makes one stall, spent in the kernel on a descriptor that was opened before.
// Argument: the megabytes of one read.
'use strict';

const fs = require('node:fs');

const { onGo, repeat, timed } = require('../../support/program');

const random = fs.openSync('/dev/urandom', 'r');
const pool = Buffer.alloc(Number(process.argv[2] ?? 4) << 20);

function refillTokens() {
  fs.readSync(random, pool);
}

onGo(() => timed(() => repeat(refillTokens, 200)));
