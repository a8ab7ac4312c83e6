// The ways in which work is parted from its request, or lies near another's. All is within one
// function, as in a bundle, so that no variable is at a file's top level.
'use strict';

const { AsyncLocalStorage } = require('node:async_hooks');
const { EventEmitter, once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');

const { block, blockBetweenAwaits, delay, idle, listen } = require('../shared');

function start() {
  const storage = new AsyncLocalStorage();
  const app = require('express')();
  const state = { request: null };
  let lastRequest;
  app.use((request, _response, next) => {
    lastRequest = state.request = request;
    storage.run(request, next);
  });
  const route = (path, work) =>
    app.get(path, async (request, response) => {
      await work(request, response);
      response.end();
    });
  route('/idle', idle);

  route('/all', () => Promise.all([idle(), blockBetweenAwaits()]));
  route('/timer', () => new Promise((resolve) => setTimeout(() => resolve(block()), 2)));
  app.get('/then', (_request, response) => void delay(2).then(() => block()).then(() => response.end()));
  const load = (callback) => fs.stat(__filename, () => callback(block()));
  app.get('/callback', (_request, response) => load(() => response.end()));

  route('/finish/:name', (_request, response) => response.on('finish', () => block()));

  // A job that is nobody's runs while a request waits for it by polling.
  let wantedJob;
  const waitFor = async (job) => {
    for (wantedJob = job; wantedJob; ) await delay(3);
  };
  const runIf = (job, ...near) => {
    if (wantedJob !== job) return;
    block();
    wantedJob = near && undefined;
  };
  setInterval(() => lastRequest && runIf('last', state), 3);
  route('/last-request', () => waitFor('last'));

  let interval;
  route('/idle-first', (request) => (interval ??= setInterval(() => runIf('old', request), 3)));
  route('/old-interval', () => waitFor('old'));

  // Each case below has two requests, and goes on once both have come.
  const meeting = new EventEmitter();
  const meet = async () => meeting.emit('arrival') || once(meeting, 'arrival');

  const listeners = [];
  route('/listen', () => new Promise((resolve) => meet(listeners.push(() => resolve(block())))));
  route('/notify', () => meet().then(() => listeners.pop()()));

  // The first job of a limiter starts the second, in its own AsyncLocalStorage context.
  const queue = [];
  const enqueue = (job) => new Promise((resolve) => meet(queue.push(() => job().then(resolve))));
  route('/queued-late', () => enqueue(blockBetweenAwaits));
  route('/queued-early', () => enqueue(async () => block()));
  route('/holder', async () => {
    await meet();
    queue.pop()();
    await delay(10);
  });

  // A queue made of promises. The request that only waits its turn is a victim.
  let tail = Promise.resolve();
  const slowJob = () => meet().then(() => blockBetweenAwaits());
  const chain = (job) => (tail = tail.then(job));
  const chainAfterCatch = (job) => (tail = tail.catch(() => {}).then(() => job()));
  const waitBehind = async (enqueueJob, response) => {
    while (!meeting.listenerCount('arrival')) await delay(1);
    meet();
    await enqueueJob(() => response.flushHeaders());
  };
  route('/chain-and-leave', () => void chain(slowJob));
  route('/chain-and-wait', () => chain(slowJob));
  route('/behind', (_request, response) => waitBehind(chain, response));
  route('/behind-catch', (_request, response) => waitBehind(chainAfterCatch, response));

  const batch = [];
  app.get('/batched/:name', (_request, response) => {
    if (batch.push(() => response.end()) < 2) return;
    setTimeout(() => block() && batch.splice(0).forEach((answer) => answer()), 2);
  });

  const flush = (items) => block() && items.forEach(({ resolve }) => resolve());
  const joinBatch = () => new Promise((resolve) => batch.push({ resolve }) === 2 && flush(batch.splice(0)));
  route('/leader', joinBatch);
  route('/follower', joinBatch);

  let flight;
  const share = () => {
    flight ??= meet().then(blockBetweenAwaits).finally(() => (flight = undefined));
    return flight;
  };
  const shareWithOther = () => (flight ? meet() && share() : share());
  route('/flight/:name', shareWithOther);
  route('/other-flight', shareWithOther);

  return listen(http.createServer(app)).then(async (where) => {
    await once(http.get({ ...where, host: '127.0.0.1', path: '/idle-first' }), 'response');
    return where;
  });
}

const own = (path) => `GET ${path} ${path}`;

const cases = [
  ...['/all', '/timer', '/then', '/callback'].map((path) => [`GET ${path}`, own(path)]),
  ['GET /finish/ann', 'GET /finish/:name /finish/ann'],
  ['GET /last-request', null],
  ['GET /old-interval', null],
  [['GET /listen', 'GET /notify'], null],
  [['GET /queued-late', 'GET /holder'], own('/queued-late')],
  [['GET /queued-early', 'GET /holder'], null],
  [['GET /chain-and-leave', 'GET /behind'], null],
  [['GET /chain-and-leave', 'GET /behind-catch'], null],
  [['GET /chain-and-wait', 'GET /behind'], own('/chain-and-wait')],
  [['GET /batched/a', 'GET /batched/b'], null],
  [['GET /leader', 'GET /follower'], null],
  [['GET /flight/a', 'GET /other-flight'], null],
  [['GET /flight/a', 'GET /flight/b'], own('/flight/:name')],
];

module.exports = { cases, start };
