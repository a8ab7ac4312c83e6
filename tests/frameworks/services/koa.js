// Koa with @koa/router.
'use strict';

const http = require('node:http');

const { block, blockBetweenAwaits, idle, listen } = require('../shared');

function start() {
  const Koa = require('koa');
  const { Router } = require('@koa/router');
  const answer = (work) => async (context) => {
    context.body = await work();
  };
  const orders = new Router().get('/orders/:orderId', answer(blockBetweenAwaits));
  const guarded = new Router({ prefix: '/guarded' }).use(answer(blockBetweenAwaits)).get('/:id', answer(idle));
  const router = new Router()
    .get('/idle', answer(idle))
    .get('/users/:name', answer(block))
    .use('/shops/:shop', orders.routes());
  return listen(http.createServer(new Koa().use(router.routes()).use(guarded.routes()).callback()));
}

const cases = [
  ['GET /users/ann?key=1', 'GET /users/:name /users/ann'],
  ['GET /shops/acme/orders/7', 'GET /shops/:shop/orders/:orderId /shops/acme/orders/7'],
  ['GET /guarded/7', 'GET /guarded/:id /guarded/7'],
];

module.exports = { cases, minMajor: 20, start };
