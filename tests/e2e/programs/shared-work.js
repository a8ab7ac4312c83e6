// A service whose requests share callbacks and turns, and whose peer never answers.
// Usage: shared-work.js [sdk]
'use strict';

const http = require('node:http');
const net = require('node:net');
const { setTimeout: delay } = require('node:timers/promises');

const { announce, nowMs, send } = require('../../support/program');

const sdk = process.argv[2] && require('../../../sdk');
const silent = net.createServer((socket) => socket.resume().on('error', () => {}));
const polls = [];
const sharers = [];

function block(ms) {
  for (const endMs = nowMs() + ms; nowMs() < endMs; );
}

/** Settles, from a timer, for two requests at once. */
function shared() {
  if (sharers.length) setTimeout(() => sharers.splice(0).forEach((resolve) => resolve()), 5);
  else send('sharing');
  return new Promise((resolve) => sharers.push(resolve));
}

/** Answers as a framework does, with none of the application's code on the stack. */
const answerWhen = (promise, response) => promise.then(response.end.bind(response));

const routes = {
  '/ping': (response) => response.end(),
  async '/own'(response) {
    await delay(2);
    send('blocking');
    block(100);
    response.end();
  },
  async '/heavy'(response) {
    await shared();
    block(100);
    await delay(5);
    response.end();
  },
  async '/light'(response) {
    await shared();
    response.end();
  },
  '/framed-heavy': (response) => answerWhen(shared().then(() => block(100)), response),
  // Samples fall between its answer and that of the request it shares with.
  '/framed-late': (response) => answerWhen(shared().then(() => block(100)).then(() => block(5)), response),
  '/framed-light': (response) => answerWhen(shared(), response),
  '/poll': (response) => polls.push(response),
  '/small'(response) {
    block(20);
    response.end();
  },
  '/given-up'(response) {
    const call = http.get({ host: '127.0.0.1', port: silent.address().port, timeout: 150 });
    call.on('timeout', () => call.destroy()).on('error', () => response.end());
  },
  '/unanswered'(response) {
    http.get({ host: '127.0.0.1', port: silent.address().port });
    setTimeout(() => response.end(), 150);
  },
};

setInterval(function job() {
  if (polls.length) block(100);
  polls.pop()?.end();
}, 20);

const server = http.createServer(({ url, headers }, response) =>
  sdk ? sdk.trace(headers.traceparent, () => routes[url](response)) : routes[url](response),
);
silent.listen(0, '127.0.0.1', () =>
  server.listen(0, '127.0.0.1', () => announce({ port: server.address().port })),
);
process.stdin.resume().on('close', () => process.exit());
