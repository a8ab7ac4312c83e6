// Each "go" computes in the main thread and, for longer, in libuv's pool, and gives the CPU times.
'use strict';

const { pbkdf2 } = require('node:crypto');
const { promisify } = require('node:util');

const { cpuMs, onGo, timed } = require('../../support/program');

const THREAD_MS = 150;
const PROCESS_MS = 450;

function processMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

onGo(async () => {
  const before = { threadMs: cpuMs(), processMs: processMs() };
  await timed(() => {
    while (cpuMs() < before.threadMs + THREAD_MS);
  });
  while (processMs() < before.processMs + PROCESS_MS) {
    await promisify(pbkdf2)('password', 'salt', 20_000, 32, 'sha256');
  }
  return { threadMs: cpuMs() - before.threadMs, processMs: processMs() - before.processMs };
});
