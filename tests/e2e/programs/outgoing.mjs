// Makes one slow call of each kind, to servers of its own, and tells what the application saw.
// An ES module with named imports, which no assignment to a module's exports can reach.
import { createSocket } from 'node:dgram';
import dns, { Resolver, lookup } from 'node:dns';
import { once } from 'node:events';
import { createServer, get } from 'node:http';
import https from 'node:https';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { closeSync, open, openSync } from 'node:fs';

import program from '../../support/program.js';

const SLOW_MS = 150;
const [pipe] = process.argv.slice(2);
const key = Buffer.alloc(16);
const tls = { ciphers: 'PSK', maxVersion: 'TLSv1.2' };

async function answer(request, response) {
  await sleep(SLOW_MS);
  if (request.url === '/reset') request.socket.destroy();
  else response.writeHead(201, { connection: 'close' }).end('made');
}

const plain = createServer(answer).listen(8080, '127.0.0.1');
const secure = https.createServer({ ...tls, pskCallback: () => key }, answer).listen(8443, '127.0.0.1');
const names = createSocket('udp4').bind(5353, '127.0.0.1');
names.on('message', async (query, { port, address }) => {
  const header = Buffer.from([...query.subarray(0, 2), 0x81, 0x80, 0, 1, 0, 1, 0, 0, 0, 0]);
  const question = query.subarray(12, query.indexOf(0, 12) + 5);
  const record = Buffer.from([0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1]);
  await sleep(SLOW_MS);
  names.send([header, question, record], port, address);
});
await Promise.all([plain, secure, names].map((server) => once(server, 'listening')));

const statusOf = async (request) => (await once(request, 'response'))[0].resume().statusCode;

function lookUpSlowly(_host, { all }, callback) {
  const result = all ? [[{ address: '127.0.0.1', family: 4 }]] : ['127.0.0.1', 4];
  setTimeout(callback, SLOW_MS, null, ...result);
}

/** Run with one thread in the pool: a lookup waits until this has opened the pipe. */
function occupyPool() {
  open(pipe, 'r', (_error, fd) => closeSync(fd));
  setTimeout(() => closeSync(openSync(pipe, 'w')), SLOW_MS);
}

const calls = {
  http: () => statusOf(get('http://127.0.0.1:8080/users?token=secret')), // http
  reset: () => statusOf(get('http://127.0.0.1:8080/reset')), // reset
  https() {
    const pskCallback = () => ({ psk: key, identity: 'test' });
    const options = { ...tls, pskCallback, checkServerIdentity() {} };
    return statusOf(https.get('https://127.0.0.1:8443/orders', options)); // https
  },
  async fetch() {
    const response = await fetch('http://127.0.0.1:8080/carts', { method: 'POST', body: '{}' }); // fetch
    return response.text();
  },
  async tcp() {
    const socket = connect({ host: 'database', port: 8080, lookup: lookUpSlowly }); // tcp
    await once(socket, 'connect');
    return socket.destroy().destroyed;
  },
  refused: () => once(connect({ host: 'cache', port: 1, lookup: lookUpSlowly }), 'connect'), // refused
  lookup() {
    occupyPool();
    return promisify(dns.lookup)('localhost', 4); // lookup
  },
  promisedLookup() {
    occupyPool();
    return dns.promises.lookup('localhost', 4); // promisedLookup
  },
  async twoLookups() {
    occupyPool();
    const wrapped = promisify(dns.lookup)('LOCALHOST', 4); // wrappedLookup
    await Promise.all([wrapped, promisify(lookup)('LOCALHOST', 4)]);
    return true;
  },
  query() {
    const resolver = new Resolver();
    resolver.setServers(['127.0.0.1:5353']);
    return promisify(resolver.resolve4).call(resolver, 'shop.test');
  },
};

program.onGo(async () => {
  const seen = {};
  for (const [name, call] of Object.entries(calls)) {
    seen[name] = await call().catch((error) => error.code);
  }
  return { seen };
});
