// Expected: the time is in split2's transform, which joins and searches the whole unfinished line again for each chunk; fed by follow, at the marked line.
// Advice must say: a growing string is flattened and scanned again for each chunk (quadratic); search only the new chunk, or bound the line.
// It must not blame the pattern, which is harmless.
'use strict';

const { stallOnGo } = require('../../support/program');
const { load } = require('../load');

const split = load('split2');
const { Readable } = require('node:stream');
const piece = Buffer.alloc(16384, 'x');

function* feed() {
  for (let i = 0; i < 130; i++) yield piece;
  yield Buffer.from('\n');
}

function follow() {
  return Readable.from(feed()).pipe(split()).on('data', (line) => line.length); // guilty
}

stallOnGo(() => require('node:events').once(follow(), 'end'));
