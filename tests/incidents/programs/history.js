// Keeps a long window of small objects, so that each collection has to move them all.
'use strict';

const { repeat, stallOnGo } = require('../../support/program');

const WINDOW = 400_000;
const recent = new Array(WINDOW).fill(null);
let next = 0;

function recordEvents() {
  for (let i = 0; i < 10_000; i++) recent[next++ % WINDOW] = { at: { i }, by: { i }, to: {} }; // guilty
}

stallOnGo(() => repeat(recordEvents));
