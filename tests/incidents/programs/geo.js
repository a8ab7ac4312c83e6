// Looks up addresses in a mapped file whose pages have all been evicted.
'use strict';

const fs = require('node:fs');

const { repeat, stallOnGo } = require('../../support/program');

const PAGE_BYTES = 4096;
const PAGES = 32_768;

fs.writeFileSync('table.db', Buffer.alloc(PAGES * PAGE_BYTES, 'city'));
const table = new Uint8Array(require(`${process.cwd()}/addon.node`).mapColdTable());
let lookups = 0;

function locateVisitors() {
  let sum = 0;
  for (let i = 0; i < 32; i++) sum += table[((lookups++ * 7919) % PAGES) * PAGE_BYTES];
  return sum;
}

stallOnGo(() => repeat(locateVisitors));
