// Flushes each record to the disk: I/O that is mostly waiting.
'use strict';

const fs = require('node:fs');

const { repeat, stallOnGo } = require('../../support/program');

const journal = fs.openSync(`${process.cwd()}/journal.log`, 'as');
const record = Buffer.alloc(64 * 1024, 'entry');

function commitRecord() {
  fs.writeSync(journal, record); // guilty
}

stallOnGo(() => repeat(commitRecord));
