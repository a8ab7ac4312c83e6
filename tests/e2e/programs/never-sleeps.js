// Keeps its loop from ever sleeping, in short turns that each set a timer.
'use strict';

const net = require('node:net');
const { setImmediate: nextTurn } = require('node:timers/promises');

const { compute } = require('../../incidents/programs/data');
const { nowMs, onGo, repeat } = require('../../support/program');

const BUSY_MS = 300;

let longestMs = 0;
let lastMs;

function work() {
  clearTimeout(setTimeout(() => {}, 1000));
  repeat(() => compute(5000), 2);
  longestMs = Math.max(longestMs, nowMs() - lastMs);
  lastMs = nowMs();
}

const ways = {
  async promises(isOver) {
    while (!isOver()) await nextTurn().then(work);
  },
  interval: (isOver) =>
    new Promise((resolve) => {
      const timer = setInterval(() => (isOver() ? resolve(clearInterval(timer)) : work()), 1);
    }),
  socket: (isOver) =>
    new Promise((resolve) => {
      const server = net.createServer((socket) => socket.pipe(socket));
      server.listen(0, '127.0.0.1', () => {
        const client = net.connect(server.address().port, '127.0.0.1', () => client.write('ping'));
        client.on('data', () => (isOver() ? resolve() : client.write('ping', work)));
      });
    }),
};

onGo(async () => {
  lastMs = nowMs();
  for (const keepBusy of Object.values(ways)) {
    const endMs = nowMs() + BUSY_MS;
    await keepBusy(() => nowMs() > endMs);
  }
  return { longestMs };
});
