// Blocks twice in each way, with the same stack. Needs --expose-gc.
'use strict';

const { block } = require('./block');

async function leaf() {
  await null;
  block('promise job');
}

async function twice() {
  await leaf();
  await leaf();
}

const twoTimers = () => Promise.all([1, 1].map((ms) => new Promise((resolve) => setTimeout(() => resolve(block('timer')), ms))));

function oneInterval(resolve) {
  let left = 2;
  const interval = setInterval(() => {
    block('interval');
    if (!--left) resolve(clearInterval(interval));
  }, 2);
}

async function main() {
  // Leaves room, so that no collection comes unasked.
  globalThis.gc();
  await twice();
  await twoTimers();
  await new Promise(oneInterval);
  block('before a scavenge');
  globalThis.gc({ type: 'minor' });
  block('after it');
}

setTimeout(main, 1);
