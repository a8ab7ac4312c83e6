// Idle, and holds as many records as its argument. Each has a text of its own, which ends in a mark.
'use strict';

const { announce } = require('../../support/program');

// A heap snapshot cuts strings at 1,024 characters.
const TEXT_LENGTH = 1000;

const [count, mark] = process.argv.slice(2);
const records = Array.from({ length: Number(count) }, (_, id) => {
  const text = Buffer.from(`${id}${mark}`.padStart(TEXT_LENGTH, 'order ')).toString();
  return { id, text };
});

process.stdin.on('data', () => records.length);
setImmediate(announce);
