'use strict';

const http = require('node:http');

const { block, blockBetweenAwaits, idle, listen } = require('../shared');

function start() {
  const { Server } = require('socket.io');
  const server = http.createServer();
  new Server(server).on('connection', (socket) => {
    socket.on('idle', async (answer) => answer(await idle()));
    socket.on('chat message', (answer) => answer(block()));
    socket.on('room:join', async (answer) => answer(await blockBetweenAwaits()));
    // What it sends is not what it works for.
    socket.on('history', (answer) => {
      let page;
      answer(socket.emit('page', { toJSON: () => (page ??= block()) }));
    });
  });
  return listen(server);
}

function connect({ port }) {
  const socket = require('socket.io-client').io(`http://127.0.0.1:${port}`, { transports: ['websocket'] });
  return { call: (event) => socket.emitWithAck(event), close: () => socket.close() };
}

const cases = ['chat message', 'room:join', 'history'].map((event) => [event, `socket.io ${event}`]);

module.exports = { cases, connect, idle: 'idle', start };
