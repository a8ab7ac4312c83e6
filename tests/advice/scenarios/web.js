// Routers, WebSockets, translations and images.
'use strict';

const { once } = require('node:events');
const { setImmediate: nextTurn } = require('node:timers/promises');
const { Worker } = require('node:worker_threads');

const { orders, times } = require('../data');
const { load } = require('../load');

const CLIENT_COUNT = 100;
/** Browsers, as far as Socket.IO can tell. In a worker, so that their reading is not measured. */
const CLIENTS = `
  const { workerData: { ws, port } } = require('node:worker_threads');
  for (let count = 0; count < ${CLIENT_COUNT}; count++) {
    const socket = new (require(ws))('ws://127.0.0.1:' + port + '/socket.io/?EIO=4&transport=websocket');
    socket.on('error', () => {}).once('message', () => socket.send('40'));
  }`;

/** Two routers for 5,000 pages: with a route for each, and with one that has a parameter. */
function routers(Router) {
  const [separate, shared] = [Router(), Router()];
  const answer = () => {};
  times(5000, (id) => separate.get(`/pages/${id}`, answer));
  shared.get('/pages/:id', answer);
  const request = () => ({ method: 'GET', url: '/pages/4999' });
  // V8 compiles a regular expression when it runs for the second time.
  times(2, () => separate(request(), {}, answer));
  return { separate, shared, request, done: answer };
}

module.exports = {
  'express-routes': {
    title: 'Express 4: 5,000 routes',
    change: 'One route with a parameter',
    report: 'https://github.com/expressjs/express/issues/2448',
    setup() {
      const { separate, shared, request, done } = routers(load('express').Router);
      return {
        fault: () => separate(request(), {}, done), // guilty
        fix: () => shared(request(), {}, done),
      };
    },
  },
  'express-routes/5': {
    title: "Express 5's router: 5,000 routes",
    change: 'One route with a parameter',
    report: 'https://github.com/expressjs/express/issues/1327',
    setup() {
      const { separate, shared, request, done } = routers(load('router'));
      return {
        fault: () => separate(request(), {}, done), // guilty
        fix: () => shared(request(), {}, done),
      };
    },
  },
  'socket-io-encoding': {
    title: 'Socket.IO: the same event emitted to each of 100 sockets',
    change: 'Emit to a room',
    report: 'https://github.com/dasilvacontin/ag-drift/issues/6',
    async setup() {
      const server = require('node:http').createServer();
      const io = new (load('socket.io').Server)(server, { pingInterval: 600_000 });
      await once(server.listen(0, '127.0.0.1'), 'listening');
      const clients = new Worker(CLIENTS, { eval: true, workerData: { ws: load.resolve('ws'), port: server.address().port } });
      await new Promise((resolve) => {
        io.on('connection', (socket) => {
          socket.join('board');
          if (io.sockets.sockets.size === CLIENT_COUNT) resolve();
        });
      });
      const board = orders(300);
      return {
        fault() {
          for (const socket of io.sockets.sockets.values()) socket.emit('board', board); // guilty
          return nextTurn();
        },
        fix() {
          io.to('board').emit('board', board);
          return nextTurn();
        },
        close: () => Promise.all([clients.terminate(), io.close()]),
      };
    },
  },
  'intl-message-format': {
    title: 'intl-messageformat: a new message object for each text',
    change: 'Keep one for each message',
    report: 'https://github.com/formatjs/formatjs-old/issues/132',
    setup() {
      const { IntlMessageFormat } = load('intl-messageformat');
      const text = 'You have {count, plural, one {# order} other {# orders}}.';
      const message = new IntlMessageFormat(text, 'en');
      return {
        fault: () => new IntlMessageFormat(text, 'en').format({ count: 3 }), // guilty
        fix: () => message.format({ count: 3 }),
        ordinary: () => message.format({ count: 3 }),
      };
    },
  },
  'images-in-javascript': {
    title: 'Jimp: a thumbnail of a JPEG of 800 by 600',
    change: '`sharp`',
    report: 'https://github.com/jimp-dev/jimp/issues/229',
    minNode: 20,
    async setup() {
      const Jimp = load('@jimp/core').createJimp({ formats: [load('@jimp/js-jpeg').default], plugins: [load('@jimp/plugin-resize').methods] });
      const sharp = load('sharp');
      const photo = await sharp({ create: { width: 800, height: 600, channels: 3, background: 'teal' } }).jpeg().toBuffer();
      return {
        fault: async () => await (await Jimp.fromBuffer(photo)).resize({ w: 100 }).getBuffer('image/jpeg'), // guilty
        fix: () => sharp(photo).resize(100).jpeg().toBuffer(),
      };
    },
  },
};
