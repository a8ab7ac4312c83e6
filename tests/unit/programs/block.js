// The program's side of tests/unit/support/blocked_node.h.
'use strict';

const fs = require('node:fs');

/** Prints what the test should find, and sleeps in a read until the test has looked. */
function block(expected) {
  fs.writeSync(1, `${expected}\n`);
  if (fs.readSync(0, Buffer.alloc(1)) === 0) process.exit();
}

module.exports = { block };
