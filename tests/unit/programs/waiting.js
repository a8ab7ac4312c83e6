// Has objects shaped like full pools, a timer and garbage, and blocks in a read.
'use strict';

const fs = require('node:fs');
const http = require('node:http');

const HOUR_MS = 3_600_000;
async function waiter(add) {
  await new Promise(add);
}

const ring = (list) => ({ _head: 0, _tail: list.length, _list: [...list, undefined] });
const client = { connectionParameters: {}, _connecting: false, _activeQuery: null };

const pools = [
  { options: { max: 1 }, _clients: [client], _idle: [], _pendingQueue: [] },
  { config: { connectionLimit: '1' }, _allConnections: ring([client]), _freeConnections: ring([]), _connectionQueue: ring([() => pools]) },
  { options: { maxPoolSize: 1 }, checkedOut: new Set([client]), connections: [], waitQueue: { count: 1, head: {} } },
  new http.Agent({ maxSockets: 1 }),
];
waiter((callback) => pools[0]._pendingQueue.push({ callback }));
waiter((resolve) => (pools[2].waitQueue.head.next = { value: { resolve } }));
pools[3].requests.origin = [() => {}];
waiter((resolve) => setTimeout(resolve, HOUR_MS));
globalThis.gc();
globalThis.gc();
waiter(() => {});
fs.writeSync(1, 'ready\n');
fs.readSync(0, Buffer.alloc(1));
