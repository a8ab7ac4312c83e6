// Runs far more functions than loopscope can keep names for, in short turns. The first "go" ends
// that, and each of the next four stalls.
'use strict';

const { execSync } = require('node:child_process');
const { pbkdf2Sync } = require('node:crypto');
const vm = require('node:vm');
const { gzipSync } = require('node:zlib');

const { stallOnGo } = require('../../support/program');

const FUNCTIONS = 80_000;
const DEPTH = 60;
// Each name is kept, so long ones fill the table sooner.
const PADDING = 'Handler'.repeat(34);

const steps = [];
for (let file = 0; file < FUNCTIONS / 1000; file++) {
  const lines = Array.from({ length: 1000 }, (_, i) => {
    const id = file * 1000 + i;
    return `function\nf${id}${PADDING}(next, depth) {\n  const sum${id} = next(depth - 1); return sum${id} + next.${PADDING.slice(0, 90)};\n},`;
  });
  steps.push(...vm.runInThisContext(`[${lines.join('\n')}]`, { filename: `/srv/app/part${file}.js` }));
}

let taken = 0;
/** @param {number} depth */
function next(depth) {
  if (depth) return steps[taken++ % FUNCTIONS](next, depth);
  for (const end = performance.now() + 0.5; performance.now() < end; );
  return 0;
}

let churning = true;
(function churn() {
  next(DEPTH);
  if (churning) setImmediate(churn);
})();

const feed = JSON.stringify(Array.from({ length: 900_000 }, (_, id) => ({ id, name: `n${id}` })));

function parseFeed() {
  JSON.parse(feed);
}
function hashPassword() {
  pbkdf2Sync('a', 'b', 500_000, 32, 'sha512');
}
function pack() {
  gzipSync(feed);
}
function convert() {
  execSync('sleep 0.3');
}

const works = [parseFeed, hashPassword, pack, convert];
stallOnGo(() => {
  if (churning) churning = false;
  else works.shift()?.();
});
