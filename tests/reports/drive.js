// Repeats a program's work, with pauses. With --measure, prints what one warm round costs and exits.
'use strict';

const { setTimeout: pause } = require('node:timers/promises');

const PAUSE_MS = 300;

async function measure(work) {
  const cpu = process.cpuUsage();
  const start = performance.now();
  await work();
  const { user, system } = process.cpuUsage(cpu);
  console.log(`${Math.round((user + system) / 1000)} ms of CPU in ${Math.round(performance.now() - start)} ms`);
  process.exit();
}

module.exports = async function drive(work) {
  await work();
  if (process.argv.includes('--measure')) await measure(work);
  console.log('ready');
  for (;;) {
    await pause(PAUSE_MS);
    await work();
  }
};
