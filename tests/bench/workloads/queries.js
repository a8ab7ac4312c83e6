// A JSON service that makes five queries a request. The argument is the URL of a PostgreSQL.
'use strict';

const path = require('node:path');

const fromServices = require('node:module').createRequire(path.join(__dirname, '../../services/'));
const express = fromServices('express');
const { Pool } = fromServices('pg');

const { counter, serve } = require('./counter');

const QUERY_CNT = 5;

const pool = new Pool({ connectionString: process.argv[2] });
const app = express();
app.get('/orders', async (request, response) => {
  const orders = [];
  for (let id = 0; id < QUERY_CNT; id++) {
    const { rows } = await pool.query('SELECT $1::int AS id, $2::int AS page', [id, request.query.page]);
    orders.push(...rows);
  }
  response.json(orders);
  counter.count++;
});

serve(app);
