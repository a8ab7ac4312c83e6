// Customers for the shop on this machine: steady browsing, and now and then a costly request.
// Usage: node load.js PORT SECONDS
'use strict';

const http = require('node:http');
const { setTimeout: sleep } = require('node:timers/promises');

const BROWSER_COUNT = 8;
const BROWSE_PAUSE_MS = 2;
const COSTLY_PAUSE_MS = 600;
const SEARCH_PAUSE_MS = 1500;
const COSTLY_REQUESTS = [
  { path: '/catalog/reload', body: {} },
  { path: '/signup', body: { name: 'Maximiliane Featherstoneha!' } },
  { path: '/login', body: { name: 'customer', password: 'correct horse' } },
];

const [port, seconds] = process.argv.slice(2).map(Number);
const endMs = performance.now() + seconds * 1000;
const agent = new http.Agent({ keepAlive: true });

/**
 * @param {string} path
 * @param {object} [body] makes it a POST
 * @returns {Promise<void>}
 */
function request(path, body) {
  const method = body ? 'POST' : 'GET';
  const headers = { 'content-type': 'application/json' };
  return new Promise((resolve, reject) => {
    http
      .request({ host: '127.0.0.1', port, path, method, headers, agent }, (response) => {
        response.on('end', resolve).resume();
      })
      .on('error', reject)
      .end(JSON.stringify(body));
  });
}

/**
 * Repeats an action until the time is up.
 * @param {number} pauseMs
 * @param {(round: number) => Promise<void>} action
 */
async function repeat(pauseMs, action) {
  for (let round = 0; performance.now() < endMs; round++) {
    await action(round);
    await sleep(pauseMs);
  }
}

/** @param {number} round */
function costlyRequest(round) {
  const { path, body } = COSTLY_REQUESTS[round % COSTLY_REQUESTS.length];
  return request(path, body);
}

/** @param {number} round */
function browse(round) {
  return request(`/products/${round}`);
}

async function main() {
  // V8 interprets a regex at its first use, ten times more slowly: keep that out of the picture.
  await request('/signup', { name: 'Ada' });
  console.log(`Sending requests for ${seconds} s`);
  const browsers = Array.from({ length: BROWSER_COUNT }, () => repeat(BROWSE_PAUSE_MS, browse));
  const searcher = repeat(SEARCH_PAUSE_MS, () => request('/orders?note=gift'));
  await Promise.all([...browsers, searcher, repeat(COSTLY_PAUSE_MS, costlyRequest)]);
}

main().catch((error) => {
  console.error(`load.js: ${error.message}`);
  process.exit(1);
});
