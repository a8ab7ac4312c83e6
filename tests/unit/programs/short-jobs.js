// Several chains take turns, in jobs of all lengths that allocate, and never let the loop poll.
// The function `workN` is only ever awaited by `innerN`, and that by `outerN`.
'use strict';

const fs = require('node:fs');

const CHAIN_CNT = 4;

function startChain(n) {
  const source = `
    let kept, round = 0;
    function work${n}() {
      const cnt = ++round % 64 ? 200 : 30000;
      for (let i = 0; i < cnt; i++) kept = { i, list: [i, round] };
    }
    async function leaf${n}() { await null; work${n}(); }
    async function inner${n}() { await (round % 2 ? leaf${n}() : Promise.resolve().then(work${n})); }
    async function outer${n}() { for (;;) await inner${n}(); }
    outer${n}();`;
  new Function(source)();
}

setTimeout(() => {
  for (let n = 0; n < CHAIN_CNT; n++) startChain(n);
  fs.writeSync(1, 'running\n');
}, 1);
