// A production build of next-app/, with both of Next.js's routers.
'use strict';

const http = require('node:http');

const work = require('../shared');

const cases = [
  ['GET /posts/first?page=2', 'GET /posts/[slug] /posts/first'],
  ['GET /posts/table', 'GET /posts/[slug] /posts/table'],
  ['POST /api/items/7', 'POST /api/items/[id] /api/items/7'],
  ['GET /legacy/props', 'GET /legacy/[id] /legacy/props'],
  ['GET /legacy/render', 'GET /legacy/[id] /legacy/render'],
  ['GET /api/old/7', 'GET /api/old/[id] /api/old/7'],
];

async function start() {
  const app = require('next')({ dir: process.env.NEXT_APP });
  await app.prepare();
  const { port } = await work.listen(http.createServer(app.getRequestHandler()));
  // Loading a route is a stall too, so each is called once before it blocks.
  globalThis.work = { block: String, blockBetweenAwaits: String, idle: String };
  for (const line of ['GET /idle', ...cases.map(([one]) => one)]) {
    const [method, path] = line.split(' ');
    await (await fetch(`http://127.0.0.1:${port}${path}`, { method })).text();
  }
  globalThis.work = work;
  return { port };
}

module.exports = { cases, minMajor: 20, start };
