// Stands in for MongoDB, which Debian lacks: enough of its protocol for the real driver.
// A find gives all that was inserted into the collection, under a projection; updates are dropped.
'use strict';

const net = require('node:net');

const { announce } = require('../../support/program');
const { load } = require('../load');

const { BSON } = load('mongoose').mongo;

const PORT = 27017;
const [OP_REPLY, OP_QUERY, OP_MSG] = [1, 2004, 2013];
const HEADER_BYTES = 16;
const HELLO = {
  ismaster: true,
  helloOk: true,
  isWritablePrimary: true,
  minWireVersion: 0,
  maxWireVersion: 25,
  maxBsonObjectSize: 16_777_216,
  maxMessageSizeBytes: 48_000_000,
  maxWriteBatchSize: 100_000,
};

const collections = new Map();
const foundBefore = new Map();

function find({ find: name, projection = {} }) {
  const fields = Object.keys(projection);
  const project = (document) => Object.fromEntries(['_id', ...fields].map((field) => [field, document[field]]));
  const documents = collections.get(name);
  const firstBatch = fields.length > 0 ? documents.map(project) : documents;
  return BSON.serialize({ cursor: { id: BSON.Long.ZERO, ns: `shop.${name}`, firstBatch }, ok: 1 });
}

function answer(command) {
  if (command.find) {
    const key = JSON.stringify([command.find, command.projection]);
    if (!foundBefore.has(key)) foundBefore.set(key, find(command));
    return foundBefore.get(key);
  }
  if (command.insert && !collections.has(command.insert)) collections.set(command.insert, command.documents);
  return BSON.serialize({ ...HELLO, n: command.documents?.length ?? 1, nModified: 1, ok: 1 });
}

/** Only the handshake comes as OP_QUERY. Other commands are one document, after five bytes. */
function reply(message) {
  const isHandshake = message.readInt32LE(12) === OP_QUERY;
  const document = answer(isHandshake ? {} : BSON.deserialize(message.subarray(HEADER_BYTES + 5)));
  const head = Buffer.alloc(HEADER_BYTES + (isHandshake ? 20 : 5));
  head.writeInt32LE(head.length + document.length, 0);
  head.writeInt32LE(message.readInt32LE(4), 8);
  head.writeInt32LE(isHandshake ? OP_REPLY : OP_MSG, 12);
  if (isHandshake) head.writeInt32LE(1, HEADER_BYTES + 16);
  return Buffer.concat([head, document]);
}

net
  .createServer((socket) => {
    let pending = Buffer.alloc(0);
    socket.on('error', () => {});
    socket.on('data', (chunk) => {
      pending = Buffer.concat([pending, chunk]);
      while (pending.length >= HEADER_BYTES && pending.length >= pending.readInt32LE(0)) {
        socket.write(reply(pending.subarray(0, pending.readInt32LE(0))));
        pending = pending.subarray(pending.readInt32LE(0));
      }
    });
  })
  .listen(PORT, '127.0.0.1', () => announce());
