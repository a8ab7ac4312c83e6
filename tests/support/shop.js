// Requests to programs/postgres-shop.js, and how a report's charges compare with its own account.
'use strict';

const assert = require('node:assert/strict');

const { Child } = require('./child');
const { owned } = require('./deployed');
const { overlapMs } = require('./report');

const shop = require.resolve('../e2e/programs/postgres-shop');

const CLIENT = `
  const [port, concurrency, paths] = process.argv.slice(1).map((text) => JSON.parse(text));
  const [left, answers] = [Object.keys(paths), {}];
  const ask = (id) => new Promise((resolve) =>
    http.get({ host: '127.0.0.1', port, path: paths[id], headers: { 'x-request-id': id } }, (answer) =>
      answer.on('data', (body) => resolve(answers[id] = JSON.parse(body)))));
  Promise.all(Array.from({ length: concurrency }, async () => { while (left.length) await ask(left.shift()); }))
    .then(() => console.log(JSON.stringify(answers)));`;

const sum = (numbers) => numbers.reduce((total, one) => total + one, 0);
const queriesMs = (path) => path.match(/(?<=q)\d+/g)?.map(Number) ?? [];

/** Asks for `paths`, by trace id, eight at a time. Gives the times in which each awaited the database. */
async function askShop(t, network, { ready }, paths) {
  const args = [ready.port, 8, JSON.stringify(paths)];
  const client = owned(t, new Child([...network.wrapper, process.execPath, '-e', CLIENT, ...args]));
  assert.equal((await client.wait()).status, 0, client.stderr);
  return JSON.parse(client.stdout);
}

/** How long a request is said to have waited for `peer`, and how much of that lies outside `times`. */
function chargesOf({ parts }, peer, times) {
  const waits = parts.filter(({ what }) => what === peer);
  const waitedMs = sum(waits.map(({ durationMs }) => durationMs));
  const trueMs = sum(waits.flatMap((wait) => times.map((time) => Math.max(overlapMs(wait, time), 0))));
  return { waitedMs, wrongMs: Math.max(waitedMs - trueMs, 0) };
}

module.exports = { askShop, chargesOf, queriesMs, shop, sum };
