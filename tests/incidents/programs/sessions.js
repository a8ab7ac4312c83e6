// A leak has nearly filled the heap, so innocent allocations set off full collections.
'use strict';

const v8 = require('node:v8');

const { repeat, stallOnGo } = require('../../support/program');

// Near the 80% of the old generation at which V8 counts collections as futile.
const FULL_SHARE = 0.76;
const oldSpaceBytes = Number(process.execArgv.join().match(/old-space-size=(\d+)/)[1]) * 2 ** 20;
const sessions = [];
const pages = new Array(64).fill(null);
let served = 0;

function openSessions() {
  let chain = null;
  for (let id = 0; id < 10_000; id++) chain = { id, user: { id }, previous: chain };
  sessions.push(chain);
}

function renderPage() {
  pages[served++ % pages.length] = new Array(20_000).fill(served);
}

while (v8.getHeapStatistics().used_heap_size < FULL_SHARE * oldSpaceBytes) openSessions();
stallOnGo(() => repeat(renderPage));
