// The target of census_growth_test.c: runs each command on standard input, and answers with a line.
'use strict';

const fs = require('node:fs');

const SIZE = 70_000;
const STEP = 15_000;

class Page {
  constructor(id) {
    this.id = this.first = this.last = id;
  }
}

const pages = new Map();
const notes = new WeakMap();
const noted = [];
let id = 0;

function add(count) {
  for (let i = 0; i < count; i++) pages.set(id, new Page(id++));
}

const commands = {
  add: () => add(STEP),
  replace() {
    for (let key = id - pages.size, end = key + STEP; key < end; key++) pages.delete(key);
    add(STEP);
  },
  note() {
    for (let i = 0; i < STEP; i++) notes.set(noted[noted.push({}) - 1], new Array(10).fill(new Page(i)));
  },
};

add(SIZE);
commands.note();
commands.note();
globalThis.gc();
const buffer = Buffer.alloc(100);
for (let size; fs.writeSync(1, 'done\n') && (size = fs.readSync(0, buffer)) > 0; ) {
  commands[buffer.toString('latin1', 0, size).trim()]();
}
