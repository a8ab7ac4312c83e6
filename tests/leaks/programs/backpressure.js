// A stream is written to faster than it drains.
'use strict';

const { Writable } = require('node:stream');
const { keepCalling } = require('../pace');

const sink = new Writable({
  objectMode: true,
  write: (_row, _encoding, done) => setTimeout(done, 100),
});

function exportRow(id) {
  sink.write({ id, cells: new Array(40).fill(id) });
}

keepCalling(exportRow, 150);
