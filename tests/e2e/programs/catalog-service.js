// An Express service with heavy imports, on port 3000. With a fault, one request in 25 stalls it.
'use strict';

const { pbkdf2Sync } = require('node:crypto');
const { setTimeout: sleep } = require('node:timers/promises');

const express = require('express');
require('lodash');
require('typescript');

const QUERY_MS = 5;
const STALL_CPU_MS = 300;

function signPrice() {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < STALL_CPU_MS * 1000) pbkdf2Sync('price', 'salt', 20_000, 32, 'sha256');
}

module.exports = function serve({ faulty }) {
  let count = 0;
  const app = express();
  app.get('/products/:productId', async (request, response) => {
    await sleep(QUERY_MS);
    if (faulty && ++count % 25 === 0) signPrice();
    response.json({ id: request.params.productId });
  });
  app.listen(3000, '127.0.0.1');
};
