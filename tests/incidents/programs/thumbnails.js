// Spawns children asynchronously from a process of 2 GB, whose page tables each fork copies.
'use strict';

const { spawn } = require('node:child_process');

const { repeat, stallOnGo } = require('../../support/program');

const images = Array.from({ length: 8 }, () => Buffer.alloc(256 * 2 ** 20, 1));

function startConverter() {
  return spawn('true', [String(images.length)], { stdio: 'ignore' }); // guilty
}

stallOnGo(() => repeat(startConverter));
