// Node's own server, where a route can only be guessed from the path.
'use strict';

const { execSync } = require('node:child_process');
const http = require('node:http');

const { BLOCK_MS, block, blockBetweenAwaits, idle, listen } = require('../shared');

const handlers = {
  idle,
  'at-once': () => block(),
  later: blockBetweenAwaits,
  asleep: () => block(() => execSync(`sleep ${BLOCK_MS / 1000}`)),
};

async function answer(request, response) {
  response.end(await handlers[request.url.split('/')[1]]());
}

const cases = [
  ['GET /at-once/7?key=1', 'GET /at-once/:id /at-once/7'],
  ['POST /later', 'POST /later /later'],
  ['GET /asleep', 'GET /asleep /asleep'],
];

module.exports = { answer, cases, handlers, start: () => listen(http.createServer(answer)) };
