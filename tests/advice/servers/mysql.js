// Stands in for MySQL, by mysql2's own server side. A query gets as many rows as its LIMIT says.
'use strict';

const net = require('node:net');

const { announce } = require('../../support/program');
const { times } = require('../data');
const { load } = require('../load');

const mysql = load('mysql2');

const PORT = 3306;
const UTF8 = 33;
const { LONG, VAR_STRING, DATETIME } = mysql.Types;

const columns = Object.entries({ id: LONG, name: VAR_STRING, created: DATETIME, updated: DATETIME }).map(
  ([name, columnType]) => ({
    catalog: 'def',
    schema: 'shop',
    table: 'events',
    orgTable: 'events',
    name,
    orgName: name,
    characterSet: UTF8,
    columnLength: 255,
    columnType,
    flags: 0,
    decimals: 0,
  }),
);
const results = new Map();

/** The bytes of a result are kept: making them costs the server more than reading them costs the client. */
function resultOf(connection, sql) {
  if (!results.has(sql)) {
    const packets = [];
    connection.write = (packet) => packets.push(packet);
    connection.sequenceId = 1;
    connection.writeColumns(columns);
    times(Number(sql.match(/LIMIT (\d+)/)[1]), (id) =>
      connection.writeTextRow([id, `Event ${id}`, '2024-03-01 12:00:00', '2024-03-02 08:30:00']),
    );
    connection.writeEof();
    delete connection.write;
    results.set(sql, Buffer.concat(packets));
  }
  return results.get(sql);
}

net
  .createServer((stream) => {
    const connection = mysql.createConnection({ stream, isServer: true });
    connection.on('error', () => {});
    connection.serverHandshake({
      protocolVersion: 10,
      serverVersion: '8.0.0',
      connectionId: 1,
      statusFlags: 2,
      characterSet: UTF8,
      capabilityFlags: 0xffffff & ~0x820, // Neither compression nor TLS.
    });
    connection.on('query', (sql) => {
      stream.write(resultOf(connection, sql));
      connection.sequenceId = 0;
    });
  })
  .listen(PORT, '127.0.0.1', () => announce());
