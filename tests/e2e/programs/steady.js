// Healthy programs whose memory moves: each starts, and warms up, only at "go".
'use strict';

const http = require('node:http');
const path = require('node:path');
const { createRequire } = require('node:module');
const { Worker } = require('node:worker_threads');
const zlib = require('node:zlib');

const { onGo } = require('../../support/program');

const framework = createRequire(path.join(__dirname, '..', '..', 'frameworks', 'package.json'));
const MB = 2 ** 20;
const rows = (count) => Array.from({ length: count }, (_, id) => ({ id, name: `row ${id}` }));
const block = (mb) => Array.from({ length: mb * 128 }, () => new Array(1024).fill(0));
let kept = [];

/** Serves with `handler`, and asks it 200 times a second over loopback. */
function underLoad(handler) {
  const agent = new http.Agent({ keepAlive: true, maxSockets: 8 });
  const server = http.createServer(handler).listen(0, '127.0.0.1', () => {
    const options = { agent, host: '127.0.0.1', port: server.address().port, path: '/rows' };
    setInterval(() => {
      for (let i = 0; i < 8; i++) http.get(options, (response) => response.resume());
    }, 40);
  });
}

function keepLatest(count, make, everyMs) {
  setInterval(() => kept.push(make()) > count && kept.shift(), everyMs);
}

const scenarios = {
  express: () => underLoad(require('express')().get('/rows', (_, response) => response.json(rows(200)))),
  async fastify() {
    const app = require('fastify')().get('/rows', async () => rows(200));
    await app.ready();
    underLoad(app.routing);
  },
  koa: () => underLoad(new (framework('koa'))().use((context) => (context.body = rows(200))).callback()),
  gzip: () => underLoad((_, response) => zlib.gzip('row '.repeat(500), (__, body) => response.end(body))),
  // It is full, at 80 MB, after two seconds.
  cache: () => keepLatest(40, () => block(2), 50),
  sawtooth: () => keepLatest(10, () => block(2), 50),
  buffers: () => keepLatest(30, () => Buffer.alloc(MB, 1), 25),
  dataset: () => setTimeout(() => (kept = block(120)), 3500),
  batches: () => setInterval(() => (kept = kept.length < 30 ? [...kept, block(2)] : []), 50),
  workers() {
    const job = 'globalThis.rows = Array.from({ length: 4000 }, () => new Array(1024).fill(0))';
    setInterval(() => new Worker(job, { eval: true }), 1500);
  },
};

onGo(() => void scenarios[process.argv[2]](), { scenarios: Object.keys(scenarios) });
