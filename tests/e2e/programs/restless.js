// A service that stalls by itself, over and over, for tests that cannot talk to it. It needs no
// other file, so it can be copied into a container.
'use strict';

const orders = JSON.stringify(Array.from({ length: 5000 }, (_, id) => ({ id, sku: `sku-${id}` })));

/** For 120 ms on a CPU, so that other load does not make the stall the machine's fault. */
function importOrders() {
  for (const start = process.cpuUsage(); process.cpuUsage(start).user < 120_000; ) JSON.parse(orders);
  setTimeout(importOrders, 250);
}

setTimeout(importOrders, 250);
setTimeout(console.log, 10, 'ready');
