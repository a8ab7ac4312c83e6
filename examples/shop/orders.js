'use strict';

const { Pool } = require('pg');

const ORDER_COUNT = 450_000;

/** The PG… variables of the environment say where the server is. */
const pool = new Pool();

async function createOrders() {
  await pool.query(`CREATE TABLE orders AS
    SELECT id, repeat(md5(id::text), 4) AS note FROM generate_series(1, ${ORDER_COUNT}) AS id`);
}

/**
 * Fault: no index can serve this pattern, so the server reads every row.
 * @param {string} text
 * @returns {Promise<{ id: number }[]>}
 */
async function searchOrders(text) {
  const { rows } = await pool.query('SELECT id FROM orders WHERE note ILIKE $1', [`%${text}%`]);
  return rows;
}

module.exports = { createOrders, searchOrders };
