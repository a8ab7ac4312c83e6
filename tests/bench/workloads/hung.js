// A service whose requests all wait for a pool. Holds as many megabytes of heap as its argument.
'use strict';

const { once } = require('node:events');
const http = require('node:http');

const { announce } = require('../../support/program');
const { fillHeap } = require('./ballast');

const REQUEST_COUNT = 500;

const ballast = fillHeap(Number(process.argv[2]));
const waiters = [];
const pool = { connect: () => new Promise((resolve) => waiters.push(resolve)) };

async function findOrder(request, response) {
  response.end(await pool.connect(ballast));
}

async function giveUp() {
  await new Promise(() => {});
}

async function main() {
  const server = http.createServer(findOrder);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  for (let id = 1; id <= REQUEST_COUNT; id++) {
    http.get(`http://127.0.0.1:${server.address().port}/orders/${id}`);
    await once(server, 'request');
  }
  // Garbage, which only a trace of the whole heap could tell from the rest: the slowest case.
  giveUp();
  announce({ requestCount: REQUEST_COUNT });
}

main();
