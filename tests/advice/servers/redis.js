// Stands in for Redis, and says OK to everything. No key or value may hold a "*", which starts a command.
'use strict';

const net = require('node:net');

const { announce } = require('../../support/program');

const PORT = 6379;

net
  .createServer((socket) => {
    socket.on('error', () => {});
    socket.on('data', (chunk) => socket.write('+OK\r\n'.repeat(chunk.toString('latin1').split('*').length - 1)));
  })
  .listen(PORT, '127.0.0.1', () => announce());
