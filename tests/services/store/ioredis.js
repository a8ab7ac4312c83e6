// One shared connection, and a pool of others for what needs a connection to itself.
'use strict';

const { setTimeout: sleep } = require('node:timers/promises');
const { createPool } = require('generic-pool');
const Redis = require('ioredis');

module.exports = (url, max) => {
  const redis = new Redis(url);
  const pool = createPool({ create: async () => new Redis(url), destroy: (client) => client.quit() }, { max });
  return {
    async orderIds() {
      const ids = await redis.lrange('orders', 0, -1);
      return ids;
    },
    async itemsOf(id) {
      const items = await redis.get(`item:${id}`); // repeats
      return items;
    },
    async itemsOfAll(ids) {
      const replies = await redis.pipeline(ids.map((id) => ['get', `item:${id}`])).exec();
      return replies.length;
    },
    async search(seconds) {
      const reply = await redis.call('debug', 'sleep', seconds); // slow
      return reply;
    },
    async report() {
      const client = await pool.acquire(); // waits
      await client.watch('orders');
      await client.llen('orders');
      await sleep(40);
      await client.unwatch();
      await pool.release(client);
    },
    async reserve({ givesBack }) {
      const client = await pool.acquire(); // takes
      const count = await client.llen('orders'); // uses last
      if (givesBack) await pool.release(client);
      return count;
    },
  };
};
