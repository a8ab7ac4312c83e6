// Reads from a named pipe that nobody writes to.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');

const { sayBlocking, stallOnGo } = require('../../support/program');

execFileSync('mkfifo', ['jobs.fifo']);
const spool = fs.openSync(`${process.cwd()}/jobs.fifo`, 'r+');

function nextJob() {
  return fs.readSync(spool, Buffer.alloc(512)); // guilty
}

stallOnGo(() => {
  sayBlocking();
  nextJob();
});
