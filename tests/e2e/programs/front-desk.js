// A service that fills every part of the pages: long routes, deep stacks, several faults, a late
// worker and a large Map.
'use strict';

const http = require('node:http');
const { once } = require('node:events');
const { Worker } = require('node:worker_threads');
const program = require('../../support/program');

const DEPTH = 30;
const STALL_CPU_US = 150_000;

class Subscription {
  history = new Array(50).fill(0);
}
const subscriptions = new Map(Array.from({ length: 20_000 }, (_, id) => [id, new Subscription()]));

const cpuUs = () => process.cpuUsage().user + process.cpuUsage().system;

// Each has a loop of its own, to be a finding of its own. They count CPU time, so other load changes no cause.
const faults = {
  renderQuarterlyStatement(endUs) {
    while (cpuUs() < endUs) for (let i = 0; i < 1e5; i++);
  },
  reconcileOutstandingInvoices(endUs) {
    while (cpuUs() < endUs) for (let i = 0; i < 1e5; i++);
  },
  recalculateLoyaltyPoints(endUs) {
    while (cpuUs() < endUs) for (let i = 0; i < 1e5; i++);
  },
  rebuildRecommendations(endUs) {
    while (cpuUs() < endUs) for (let i = 0; i < 1e5; i++);
  },
};

function descend(depth, fault) {
  if (depth) descend(depth - 1, fault);
  else fault(cpuUs() + STALL_CPU_US);
}

const server = http.createServer(async function handleRequest({ url }, response) {
  const fault = faults[url.split('/').at(-1)];
  if (fault) descend(DEPTH, fault);
  if (url === '/workers') await once(new Worker('setInterval(() => {}, 50)', { eval: true }), 'online');
  response.end(`${subscriptions.size}`);
});

server.listen(0, '127.0.0.1', () => program.onGo(() => {}, { port: server.address().port, faults: Object.keys(faults) }));
