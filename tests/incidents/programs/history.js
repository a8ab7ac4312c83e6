// Keeps long chains of small objects alive, which each collection has to follow link by link.
'use strict';

const { repeat, stallOnGo } = require('../../support/program');

const timelines = new Array(40).fill(null);
let next = 0;

// V8 would soon allocate object literals in the old generation, and so spare itself the copying.
class Entry {
  constructor(previous) {
    this.previous = previous;
  }
}

function recordEvents() {
  let last = null;
  for (let i = 0; i < 50_000; i++) last = new Entry(last); // guilty
  timelines[next++ % timelines.length] = last;
}

stallOnGo(() => repeat(recordEvents));
