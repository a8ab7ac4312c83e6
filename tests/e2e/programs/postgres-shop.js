// A service in front of PostgreSQL, with a pool of two connections. The argument is its port.
'use strict';

const http = require('node:http');

const { Pool } = require('pg');

const { announce } = require('../../support/program');

const pool = new Pool({ host: '127.0.0.1', port: Number(process.argv[2]), user: 'shop', database: 'postgres', max: 2 });

async function findOrders(seconds) {
  const client = await pool.connect();
  try {
    return await client.query('SELECT pg_sleep($1)', [seconds]); // query
  } finally {
    client.release();
  }
}

const server = http.createServer(async (request, response) => {
  const [, style, seconds] = request.url.split('/');
  await (style === 'pooled' ? pool.query('SELECT pg_sleep($1)', [seconds]) : findOrders(seconds));
  response.end('done');
});
server.listen(0, '127.0.0.1', () => announce({ port: server.address().port }));
