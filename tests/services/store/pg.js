'use strict';

const { Pool } = require('pg');

module.exports = (connectionString, max) => {
  const pool = new Pool({ connectionString, max });
  return {
    async orderIds() {
      const { rows } = await pool.query('SELECT id FROM orders');
      return rows.map(({ id }) => id);
    },
    async itemsOf(id) {
      const { rows } = await pool.query('SELECT name FROM items WHERE order_id = $1', [id]); // repeats
      return rows;
    },
    async itemsOfAll(ids) {
      const { rows } = await pool.query('SELECT name FROM items WHERE order_id = ANY($1)', [ids]);
      return rows;
    },
    async search(seconds) {
      const { rows } = await pool.query('SELECT pg_sleep($1) FROM orders WHERE id = 1', [seconds]); // slow
      return rows;
    },
    async report() {
      const { rows } = await pool.query('SELECT pg_sleep(0.04), count(*) FROM orders'); // waits
      return rows;
    },
    async transfer() {
      const client = await pool.connect();
      await client.query('SELECT pg_sleep(0.04)');
      await pool.query('SELECT 1'); // takes another
      client.release();
    },
    async reserve({ givesBack }) {
      const client = await pool.connect(); // takes
      const { rows } = await client.query('SELECT id FROM orders WHERE id = $1', [0]); // uses last
      if (givesBack) client.release();
      return rows;
    },
  };
};
