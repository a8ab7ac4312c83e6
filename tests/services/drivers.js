// GET /WAY/N makes N calls in a row in that way. Each way has a statement and a line of its own.
// The argument is JSON: for each way, its server's { host, port } or { path }, and whether `tls`.
'use strict';

const express = require('express');

const { announce } = require('../support/program');

// Fewer than the requests at once, so that connections are handed from one to another.
const POOL_SIZE = 2;
const UNCHECKED = { rejectUnauthorized: false };

const postgres = ({ host, port, tls }) => ({ host, port, user: 'shop', database: 'postgres', ssl: tls && UNCHECKED });
const ioredis = ({ tls, ...place }, more) => new (require('ioredis'))({ ...place, tls: tls && UNCHECKED, ...more });
const mongoOptions = ({ tls }) => ({ maxPoolSize: POOL_SIZE, ...(tls && { tls, tlsInsecure: true }) });

// Each opens its driver, and gives the function that makes one call.
const ways = {
  pg(server) {
    const pool = new (require('pg').Pool)({ ...postgres(server), max: POOL_SIZE });
    return async () => {
      await pool.query('SELECT $1::int AS pg', [1]); // pg
    };
  },
  // Those who wait for a client share the pool's queue with those who wait for a query.
  mixed(server) {
    const pool = new (require('pg').Pool)({ ...postgres(server), max: POOL_SIZE });
    return async (cnt) => {
      const client = cnt % 2 && (await pool.connect());
      await (client || pool).query('SELECT 1 AS mixed'); // mixed
      if (client) client.release();
    };
  },
  // As a lazy relation of TypeORM's, whose promise also has a callback that keeps the result.
  forked(server) {
    const pool = new (require('pg').Pool)({ ...postgres(server), max: POOL_SIZE });
    const load = () => {
      const loading = pool.query('SELECT 1 AS forked').then(({ rows }) => rows);
      loading.then((rows) => Object.assign(load, { rows }));
      return loading;
    };
    return async () => {
      await load(); // forked
    };
  },
  // As postgres.js, whose queries are of a subclass of Promise.
  subclass(server) {
    const pool = new (require('pg').Pool)({ ...postgres(server), max: POOL_SIZE });
    class Query extends Promise {}
    const send = (resolve) => pool.query('SELECT 1 AS subclass', resolve);
    return async () => {
      await new Query(send); // subclass
    };
  },
  mysql2({ host, port, path, tls }) {
    const options = { host, port, socketPath: path, user: 'shop', ssl: tls && UNCHECKED, connectionLimit: POOL_SIZE };
    const pool = require('mysql2/promise').createPool(options);
    return async () => {
      await pool.query('SELECT ? AS mysql2', [1]); // mysql2
    };
  },
  ioredis(server) {
    const redis = ioredis(server);
    return async () => {
      await redis.get('ioredis'); // ioredis
    };
  },
  pipelined(server) {
    const redis = ioredis(server, { enableAutoPipelining: true });
    return async () => {
      await redis.strlen('pipelined'); // pipelined
    };
  },
  async redis({ tls, ...place }) {
    const redis = await require('redis').createClient({ socket: { ...place, tls, ...UNCHECKED } }).connect();
    return async () => {
      await redis.exists('redis'); // redis
    };
  },
  async mongodb(server) {
    const client = await require('mongodb').MongoClient.connect(`mongodb://${server.host}:${server.port}`, mongoOptions(server));
    return async () => {
      await client.db('shop').collection('mongodb').findOne({ id: 1 }); // mongodb
    };
  },
  async mongoose(server) {
    const mongoose = await require('mongoose').connect(`mongodb://${server.host}:${server.port}/shop`, mongoOptions(server));
    const model = mongoose.model('Item', new mongoose.Schema({ id: Number }), 'mongoose');
    return async () => {
      await model.findOne({ id: 1 }); // mongoose
    };
  },
  sequelize(server) {
    const { ssl, user, database, ...place } = postgres(server);
    const options = { ...place, dialect: 'postgres', dialectOptions: { ssl }, logging: false, pool: { max: POOL_SIZE } };
    const orm = new (require('sequelize').Sequelize)(database, user, '', options);
    return async () => {
      await orm.query('SELECT 1 AS sequelize'); // sequelize
    };
  },
  knex(server) {
    const knex = require('knex')({ client: 'pg', connection: postgres(server), pool: { min: 0, max: POOL_SIZE } });
    return async () => {
      await knex.raw('SELECT 1 AS knex'); // knex
    };
  },
  async typeorm(server) {
    const { user: username, ...options } = postgres(server);
    const source = new (require('typeorm').DataSource)({ ...options, type: 'postgres', username, poolSize: POOL_SIZE });
    await source.initialize();
    return async () => {
      await source.query('SELECT 1 AS typeorm'); // typeorm
    };
  },
};

async function main() {
  const app = express();
  for (const [name, server] of Object.entries(JSON.parse(process.argv[2]))) {
    const call = await ways[name](server);
    await Promise.all([call(0), call(1)]);
    app.get(`/${name}/:cnt`, async (request, response) => {
      const cnt = Number(request.params.cnt);
      for (let done = 0; done < cnt; done++) {
        await call(cnt);
        // Enough garbage that collections move each request's promises.
        app.locals.garbage = new Array(4000).fill(done);
      }
      response.json({});
    });
  }
  const server = app.listen(0, '127.0.0.1', () => announce({ port: server.address().port }));
}

main();
