// A cluster whose members stall again and again, and are replaced when they die.
// Under pm2, which is the primary then, this is only ever a member.
'use strict';

const cluster = require('node:cluster');
const { setTimeout: sleep } = require('node:timers/promises');

const { announce } = require('../../support/program');
const { faults } = require('./orders');

const MEMBERS = 2;
const PAUSE_MS = 350;

async function serve() {
  process.on('disconnect', () => process.exit());
  console.log(`member ${JSON.stringify({ pid: process.pid })}`);
  for (;;) {
    await faults['cpu-hog']();
    await sleep(PAUSE_MS);
  }
}

if (cluster.isPrimary) {
  announce();
  for (let started = 0; started < MEMBERS; started++) cluster.fork();
  cluster.on('exit', () => cluster.fork());
} else {
  serve();
}
