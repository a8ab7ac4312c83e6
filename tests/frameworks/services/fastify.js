// Fastify 5. The tests of --requests use Fastify 4.
'use strict';

const { block, blockBetweenAwaits, idle } = require('../shared');

async function start() {
  const app = require('fastify')();
  app.get('/idle', idle);
  app.get('/users/:name', () => block());
  app.register(async (shop) => shop.post('/orders/:orderId', blockBetweenAwaits), { prefix: '/shops/:shop' });
  app.get('/hooked', { preHandler: async () => void (await blockBetweenAwaits()) }, idle);
  await app.listen({ port: 0, host: '127.0.0.1' });
  return { port: app.server.address().port };
}

const cases = [
  ['GET /users/ann?key=1', 'GET /users/:name /users/ann'],
  ['POST /shops/acme/orders/7', 'POST /shops/:shop/orders/:orderId /shops/acme/orders/7'],
  ['GET /hooked', 'GET /hooked /hooked'],
];

module.exports = { cases, minMajor: 20, start };
