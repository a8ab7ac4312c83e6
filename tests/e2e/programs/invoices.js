// Computes under a hostile name, then sleeps on a lock. With the argument "fixed" it only computes,
// in short turns.
'use strict';

const { onGo, repeat, shortTurns, timed } = require('../../support/program');

let total = 0;

const steps = {
  '</script><img src=x onerror=alert(1)>;\x1b[2J\n\u202e"&'() {
    for (let i = 0; i < 2e6; i++) total += Math.sqrt(i); // </script><b>guilty</b>
  },
};

function awaitPrinter() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
}

function addUpQuietly() {
  for (let i = 0; i < 1e5; i++) total += Math.sqrt(i);
}

onGo(async () => {
  if (process.argv[2] === 'fixed') {
    await shortTurns(addUpQuietly, { turnMs: 2, durationMs: 400 });
  } else {
    await timed(() => repeat(Object.values(steps)[0], 400));
    await timed(awaitPrinter, 100);
  }
  return { total };
});
