// Express 5, with mounted routers.
'use strict';

const http = require('node:http');

const { block, blockBetweenAwaits, idle, listen } = require('../shared');

function startWith(express) {
  const answerLater = async (_request, response) => response.send(await blockBetweenAwaits());
  const app = express();
  const orders = express.Router().get('/', answerLater).get('/:orderId', answerLater);
  app.get('/idle', async (_request, response) => response.send(await idle()));
  app.get('/users/:name', (_request, response) => response.send(block()));
  app.get('/files/:token', answerLater);
  app.use('/shops/:shop', express.Router().use('/orders', orders));
  // The route that it has left must not be joined to the base of another router.
  app.use('/left', express.Router().get('/:what', (_request, _response, next) => next()));
  app.use(answerLater);
  return listen(http.createServer(app));
}

const cases = [
  ['GET /users/ann?key=1', 'GET /users/:name /users/ann'],
  ['GET /shops/red%20door/orders/7', 'GET /shops/:shop/orders/:orderId /shops/red%20door/orders/7'],
  ['GET /shops/acme/orders', 'GET /shops/:shop/orders /shops/acme/orders'],
  ['GET /files/swordfish', 'GET /files/:token /files/***'],
  ['GET /left/7', 'GET /left/:id /left/7'],
];

module.exports = { cases, start: () => startWith(require('express')), startWith };
