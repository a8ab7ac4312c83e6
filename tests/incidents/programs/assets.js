// Reads a large file again and again: I/O that is all on the CPU.
'use strict';

const fs = require('node:fs');

const { repeat, stallOnGo } = require('../../support/program');

const file = `${process.cwd()}/bundle.bin`;
fs.writeFileSync(file, Buffer.alloc(2 ** 20, 'asset'));

function assetSize() {
  const content = fs.readFileSync(file); // guilty
  return content.length;
}

stallOnGo(() => repeat(assetSize));
