// NestJS on Express. Its decorators are called as TypeScript's output calls them.
'use strict';

const { block, blockBetweenAwaits, idle } = require('../shared');

async function start() {
  require('reflect-metadata');
  const { Controller, Get, Module, UseInterceptors } = await import('@nestjs/common');
  const { NestFactory } = await import('@nestjs/core');
  const { map } = require('rxjs');
  const wrapping = { intercept: (_context, next) => next.handle().pipe(map((data) => ({ data }))) };

  class Shop {
    idle() {
      return idle();
    }
    user() {
      return block();
    }
    order() {
      return blockBetweenAwaits();
    }
    wrapped() {
      return blockBetweenAwaits();
    }
  }
  const decorate = (method, ...decorators) =>
    Reflect.decorate(decorators, Shop.prototype, method, Object.getOwnPropertyDescriptor(Shop.prototype, method));
  decorate('idle', Get('idle'));
  decorate('user', Get('users/:name'));
  decorate('order', Get('orders/:orderId'));
  decorate('wrapped', Get('wrapped/:what'), UseInterceptors(wrapping, { ...wrapping }));
  Controller()(Shop);

  class Root {}
  Module({ controllers: [Shop] })(Root);
  const app = await NestFactory.create(Root, { logger: false });
  return { port: (await app.listen(0, '127.0.0.1')).address().port };
}

const cases = [
  ['GET /users/ann', 'GET /users/:name /users/ann'],
  ['GET /orders/7', 'GET /orders/:orderId /orders/7'],
  ['GET /wrapped/gift', 'GET /wrapped/:what /wrapped/gift'],
];

module.exports = { cases, minMajor: 20, start };
