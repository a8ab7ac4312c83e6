// A lock that is never released, for which more and more calls wait.
'use strict';

const { keepCalling } = require('../pace');

const lock = { released: new Promise(() => {}) };

async function updateStock(id) {
  const order = new Array(120).fill(id);
  await lock.released;
  return order;
}

keepCalling(updateStock, 50);
