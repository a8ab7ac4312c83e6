// Another process, which computes for as many milliseconds as the first argument says.
// Given a pid as well, it begins while that process's loop sleeps, so as not to cut into a turn.
'use strict';

const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');

const { onGo, repeat, sayBlocking } = require('../../support/program');
const { compute } = require('./data');

const EPOLL_SYSCALLS = /^(232|281|441) /;

const [busyMs, sleeper] = process.argv.slice(2);
const isAsleep = (pid) => EPOLL_SYSCALLS.test(fs.readFileSync(`/proc/${pid}/syscall`, 'utf8'));

process.title = 'nightly-batch';
onGo(async () => {
  while (sleeper && !isAsleep(sleeper)) await sleep(1);
  sayBlocking();
  repeat(compute, Number(busyMs));
});
