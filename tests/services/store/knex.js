'use strict';

const makeKnex = require('knex');

module.exports = (connection, max) => {
  const knex = makeKnex({ client: 'pg', connection, pool: { min: 0, max } });
  return {
    async orderIds() {
      const ids = await knex('orders').pluck('id');
      return ids;
    },
    async itemsOf(id) {
      const items = await knex('items').where('order_id', id); // repeats
      return items;
    },
    async itemsOfAll(ids) {
      const items = await knex('items').whereIn('order_id', ids);
      return items;
    },
    async search(seconds) {
      const orders = await knex('orders').select(knex.raw('pg_sleep(?)', [seconds])).where('id', 1); // slow
      return orders;
    },
    async report() {
      const { rows } = await knex.raw('SELECT pg_sleep(0.04), count(*) FROM orders'); // waits
      return rows;
    },
    async transfer() {
      await knex.transaction(async (trx) => {
        await trx.raw('SELECT pg_sleep(0.04)');
        await knex('orders').first(); // takes another
      });
    },
    async reserve({ givesBack }) {
      const trx = await knex.transaction(); // takes
      const orders = await trx('orders').where('id', 0); // uses last
      if (givesBack) await trx.commit();
      return orders;
    },
  };
};
