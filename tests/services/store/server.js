// A store with planted faults, on one of the drivers in this folder: server.js DRIVER URL POOL_SIZE.
//
// A driver exports open(url, poolSize), which gives the functions that the routes below call. The
// lines that loopscope must name are marked there.
'use strict';

const { onGo } = require('../../support/program');

const [driver, url, poolSize, framework] = process.argv.slice(2);

function routesOf(store) {
  return {
    '/health': () => true,
    '/home': () => store.orderIds(),
    '/orders': async () => {
      const orders = [];
      for (const id of await store.orderIds()) orders.push(await store.itemsOf(id));
      return orders;
    },
    '/orders-at-once': async () => {
      const ids = await store.orderIds();
      return Promise.all(ids.map((id) => store.itemsOf(id)));
    },
    '/orders-mended': async () => store.itemsOfAll(await store.orderIds()),
    '/search': () => store.search(0.4),
    '/search-mended': () => store.search(0),
    '/report': () => store.report(),
    '/transfer': () => store.transfer(),
    '/reserve': () => store.reserve({ givesBack: false }),
    '/reserve-mended': () => store.reserve({ givesBack: true }),
  };
}

async function listen(routes) {
  if (framework === 'fastify') {
    const app = require('fastify')();
    for (const [path, answer] of routes) app.get(path, async () => ({ found: await answer() }));
    await app.listen({ port: 0, host: '127.0.0.1' });
    return app.server;
  }
  const app = require('express')();
  for (const [path, answer] of routes) app.get(path, async (_, res) => res.json({ found: await answer() }));
  return new Promise((resolve) => {
    const server = app.listen(0, '127.0.0.1', () => resolve(server));
  });
}

async function main() {
  const store = await require(`./${driver}`)(url, Number(poolSize));
  const server = await listen(Object.entries(routesOf(store)));
  onGo(() => {}, { port: server.address().port });
}

main();
