// Pools of two connections that have none left. Its argument is JSON: the URLs of the servers.
// The pools that lead to a database have lent both out; the others wait for a silent upstream.
'use strict';

const { once } = require('node:events');
const http = require('node:http');
const { createRequire } = require('node:module');

const { announce } = require('../../../support/program');

const load = createRequire(require.resolve('../../../services/package.json'));
const urls = JSON.parse(process.argv[2]);
const max = 2;
const HOUR_MS = 3_600_000;
const WAITER_COUNT = 3;

const twice = (take) => Promise.all([take(), take()]);

// Each fills its pool, and gives the routes that then wait for it.
const pools = {
  async postgres(url) {
    const pool = new (load('pg').Pool)({ connectionString: url, max });
    const knex = load('knex')({ client: 'pg', connection: url, pool: { min: 0, max }, acquireConnectionTimeout: HOUR_MS });
    const sequelize = new (load('sequelize').Sequelize)(url, { logging: false, pool: { max, acquire: HOUR_MS } });
    const held = [await twice(() => pool.connect()), await twice(() => knex.transaction()), await twice(() => sequelize.transaction())];
    return {
      async pgConnect(response) {
        response.end(await pool.connect(), held); // pgConnect
      },
      async pgQuery(response) {
        response.end(await pool.query('select 1')); // pgQuery
      },
      pgCallback(response) {
        pool.query('select 1', (error, result) => response.end(result)); // pgCallback
      },
      async knex(response) {
        response.end(await knex.select(1)); // knex
      },
      async sequelize(response) {
        response.end(await sequelize.query('select 1')); // sequelize
      },
    };
  },
  async mariadb(uri) {
    const pool = load('mysql2').createPool({ uri, connectionLimit: max });
    await twice(() => pool.promise().getConnection());
    return {
      async mysqlQuery(response) {
        response.end(await pool.promise().query('select 1')); // mysqlQuery
      },
      mysqlCallback(response) {
        pool.getConnection((error, connection) => response.end(connection)); // mysqlCallback
      },
    };
  },
  async mongodb(url) {
    const client = new (load('mongodb').MongoClient)(url, { maxPoolSize: max, monitorCommands: true });
    const items = client.db().collection('items');
    await items.insertOne({});
    let leftCount = max;
    const bothRun = new Promise((resolve) => client.on('commandStarted', () => --leftCount || resolve()));
    twice(() => items.findOne({ $where: 'sleep(55000) || true' }));
    await bothRun;
    return {
      async mongodb(response) {
        response.end(await items.findOne({})); // mongodb
      },
    };
  },
  async upstream(url) {
    const undici = load('undici');
    const agent = new http.Agent({ maxSockets: max });
    const dispatcher = new undici.Agent({ connections: max });
    const generic = load('generic-pool').createPool({ create: async () => ({}), destroy() {} }, { max });
    await twice(() => generic.acquire());
    await twice(() => once(http.get(url, { agent }), 'finish'));
    let leftCount = max;
    const bothRun = new Promise((resolve) => dispatcher.on('connect', () => --leftCount || resolve()));
    twice(() => undici.request(url, { dispatcher }));
    await bothRun;
    return {
      async generic(response) {
        response.end(await generic.acquire()); // generic
      },
      agentCallback(response) {
        http.get(url, { agent }, (answer) => answer.pipe(response)); // agentCallback
      },
      async undiciRequest(response) {
        response.end(await undici.request(url, { dispatcher })); // undiciRequest
      },
      async undiciFetch(response) {
        response.end(await undici.fetch(url, { dispatcher })); // undiciFetch
      },
    };
  },
};

async function main() {
  const routes = {};
  for (const [name, url] of Object.entries(urls)) Object.assign(routes, await pools[name](url));
  const server = http.createServer((request, response) => routes[request.url.slice(1)](response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  for (const route of Object.keys(routes)) {
    for (let i = 0; i < WAITER_COUNT; i++) {
      http.get(`http://127.0.0.1:${server.address().port}/${route}`, { agent: false });
      await once(server, 'request');
    }
  }
  setImmediate(announce);
}

main();
