// A server whose every request computes for a few milliseconds, and that answers SIGUSR2.
'use strict';

const http = require('node:http');

const { compute } = require('../../incidents/programs/data');
const { onGo, repeat, send } = require('../../support/program');

const REQUEST_MS = 3;

const server = http.createServer((request, response) => {
  repeat(() => compute(5000), REQUEST_MS);
  response.end('served');
});

process.on('SIGUSR2', () => send('signalled'));
server.listen(0, '127.0.0.1', () => onGo(() => {}, { port: server.address().port }));
