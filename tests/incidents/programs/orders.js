// Gathers rows until the heap is exhausted and the process aborts.
'use strict';

const { sayBlocking, stallOnGo } = require('../../support/program');

function collectOrders() {
  let orders = null;
  for (let id = 0; ; id++) orders = { id, item: { id }, previous: orders }; // guilty
}

stallOnGo(() => {
  sayBlocking();
  collectOrders();
});
