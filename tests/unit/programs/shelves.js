// Fills its old generation with a known number of objects, and blocks in a read.
'use strict';

const fs = require('node:fs');

class Book {
  constructor(id) {
    this.title = `Volume ${id}`;
    this.pages = [id, 1.5, 2n ** BigInt(id % 200)];
    this.lend = async () => this;
  }
}

const shelves = new Map(Array.from({ length: 3000 }, (_, id) => [id, new Book(id)]));
globalThis.gc();
globalThis.gc();
fs.writeSync(1, `${shelves.size}\n`);
fs.readSync(0, Buffer.alloc(1));
