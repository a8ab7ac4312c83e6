// @grpc/grpc-js, with empty messages.
'use strict';

const { once } = require('node:events');
const { promisify } = require('node:util');

const { block, blockBetweenAwaits, idle } = require('../shared');

const empty = () => Buffer.alloc(0);
const codec = { requestSerialize: empty, requestDeserialize: empty, responseSerialize: empty, responseDeserialize: empty };
const methods = Object.fromEntries(
  ['Idle', 'RefreshToken', 'Check', 'Watch'].map((name) => [
    name,
    { ...codec, path: `/shop.TokenService/${name}`, requestStream: false, responseStream: name === 'Watch' },
  ]),
);

async function start() {
  const { Server, ServerCredentials } = require('@grpc/grpc-js');
  const server = new Server();
  server.addService(methods, {
    Idle: async (_call, callback) => callback(null, await idle()),
    RefreshToken: async (_call, callback) => callback(null, await blockBetweenAwaits()),
    Check: (_call, callback) => callback(null, block()),
    Watch: (call) => setTimeout(() => block() && call.end(), 2),
  });
  return { port: await promisify(server.bindAsync).call(server, '127.0.0.1:0', ServerCredentials.createInsecure()) };
}

function connect({ port }) {
  const { credentials, makeGenericClientConstructor } = require('@grpc/grpc-js');
  const Client = makeGenericClientConstructor(methods);
  const client = new Client(`127.0.0.1:${port}`, credentials.createInsecure(), { 'grpc.enable_http_proxy': 0 });
  const call = (name) =>
    methods[name].responseStream ? once(client[name]({}).resume(), 'end') : promisify(client[name]).call(client, {});
  return { call, close: () => client.close() };
}

const cases = ['RefreshToken', 'Check', 'Watch'].map((name) => [name, `grpc /shop.TokenService/${name}`]);

module.exports = { cases, connect, idle: 'Idle', start };
