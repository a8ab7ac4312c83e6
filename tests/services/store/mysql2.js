'use strict';

const mysql = require('mysql2/promise');

module.exports = (uri, connectionLimit) => {
  const pool = mysql.createPool({ uri, connectionLimit });
  return {
    async orderIds() {
      const [rows] = await pool.query('SELECT id FROM orders');
      return rows.map(({ id }) => id);
    },
    async itemsOf(id) {
      const [rows] = await pool.query('SELECT name FROM items WHERE order_id = ?', [id]); // repeats
      return rows;
    },
    async itemsOfAll(ids) {
      const [rows] = await pool.query('SELECT name FROM items WHERE order_id IN (?)', [ids]);
      return rows;
    },
    async search(seconds) {
      const [rows] = await pool.query('SELECT SLEEP(?) FROM orders WHERE id = 1', [seconds]); // slow
      return rows;
    },
    async report() {
      const [rows] = await pool.execute('SELECT SLEEP(0.04), count(*) FROM orders'); // waits
      return rows;
    },
    async transfer() {
      const connection = await pool.getConnection();
      await connection.query('SELECT SLEEP(0.04)');
      await pool.query('SELECT 1'); // takes another
      connection.release();
    },
    async reserve({ givesBack }) {
      const connection = await pool.getConnection(); // takes
      const [rows] = await connection.query('SELECT id FROM orders WHERE id = ?', [0]); // uses last
      if (givesBack) connection.release();
      return rows;
    },
  };
};
