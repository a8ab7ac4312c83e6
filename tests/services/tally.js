// Makes the same calls on four connections: plain and TLS, opened before "go" and after it.
// The arguments are the server's kind, its port and its port for TLS. Every value holds $PLANTED.
'use strict';

const { onGo } = require('../support/program');

const [kind, port, tlsPort] = process.argv.slice(2);
const SECRET = process.env.PLANTED;
const LONG_SECRET = SECRET.repeat(10_000);
const HOST = '127.0.0.1';

const atOnce = (cnt, call) => Promise.all(Array.from({ length: cnt }, (_, i) => call(i)));
const mustFail = (call) => call.then(() => Promise.reject(new Error('the call did not fail')), () => {});

// Each opens a connection, and gives the function that makes the calls.
const drivers = {
  async postgres(place, ssl) {
    const client = new (require('pg').Client)({ ...place, ssl, user: 'shop', database: 'postgres', pipeline: true });
    await client.connect();
    const prepared = (id) => client.query({ name: SECRET, text: 'SELECT name FROM items WHERE id > $1 LIMIT 1', values: [id] });
    await prepared(0);
    return async () => {
      await client.query(`SELECT id, name FROM items /* ${SECRET} */ WHERE name = '${SECRET}'`);
      await atOnce(20, (id) => client.query('SELECT id, name FROM items WHERE id = $1', [id]));
      await atOnce(5, prepared);
      await client.query('INSERT INTO items (id, name) VALUES (NULL, $1)', [LONG_SECRET]);
      await mustFail(client.query('DELETE FROM missing WHERE name = $1', [SECRET]));
    };
  },
  async mariadb(place, ssl) {
    const options = { ...place, ssl, user: 'shop', password: SECRET, database: 'shop', pipelining: true };
    const client = await require('mysql2/promise').createConnection(options);
    const prepared = (id) => client.execute('SELECT name FROM items WHERE id > ? LIMIT 1', [id]);
    await prepared(0);
    return async () => {
      await client.query(`SELECT id, name FROM items /* ${SECRET} */ WHERE name = "${SECRET}"`);
      await atOnce(20, (id) => client.query('SELECT id, name FROM items WHERE id = ?', [id]));
      await atOnce(5, prepared);
      await client.execute('INSERT INTO items (id, name) VALUES (NULL, ?)', [LONG_SECRET]);
      await mustFail(client.query('DELETE FROM missing WHERE name = ?', [SECRET]));
    };
  },
  async redis(place, tls) {
    const client = new (require('ioredis'))({ ...place, tls, connectionName: SECRET });
    await client.ping();
    return async () => {
      await client.set(SECRET, LONG_SECRET);
      await client.pipeline(Array.from({ length: 800 }, (_, i) => ['hset', `user:${SECRET}`, i, SECRET.repeat(3)])).exec();
      await atOnce(20, (i) => (i % 10 ? client.get(SECRET) : client.hgetall(`user:${SECRET}`)));
      await mustFail(client.incr(SECRET));
    };
  },
  async mongodb({ host, port: serverPort }, tls) {
    const options = { maxPoolSize: 1, ...(tls && { tls: true, tlsInsecure: true, compressors: ['zlib'] }) };
    const client = await require('mongodb').MongoClient.connect(`mongodb://${host}:${serverPort}`, options);
    const items = client.db('shop').collection('items');
    await items.findOne();
    return async () => {
      await items.insertMany(Array.from({ length: 150 }, () => ({ name: SECRET, [SECRET]: SECRET.repeat(60) })));
      await items.find({ name: SECRET }).limit(150).toArray();
      await atOnce(20, (id) => items.findOne({ id, [`likes.${SECRET}`]: SECRET }));
      await mustFail(items.updateOne({ name: SECRET }, { $inc: { name: 1 } }));
    };
  },
};

const openBoth = () =>
  Promise.all([
    drivers[kind]({ host: HOST, port: Number(port) }),
    drivers[kind]({ host: HOST, port: Number(tlsPort) }, { rejectUnauthorized: false }),
  ]);

openBoth().then((older) =>
  onGo(async () => {
    await Promise.all([...older, ...(await openBoth())].map((makeCalls) => makeCalls()));
  }),
);
