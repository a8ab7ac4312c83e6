// A JSON service: routing, a query, and a page of twenty orders.
'use strict';

const express = require('express');

const { counter, serve } = require('./counter');
const { pageOf } = require('./orders');

const app = express();
app.use(express.json());
app.get('/orders', (request, response) => {
  response.json(pageOf(request));
  counter.count++;
});

serve(app);
