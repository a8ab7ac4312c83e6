// graphql-js behind Express.
'use strict';

const http = require('node:http');

const { block, blockBetweenAwaits, idle, listen } = require('../shared');

function start() {
  const { buildSchema, graphql } = require('graphql');
  const schema = buildSchema('type Query { idle: String, order: Order, report: String } type Order { total: String }');
  const rootValue = { idle, report: blockBetweenAwaits, order: async () => ({ total: () => block() }) };
  const app = require('express')().get('/graphql', async (request, response) =>
    response.json(await graphql({ schema, rootValue, source: request.query.q })),
  );
  return listen(http.createServer(app));
}

const ask = (query) => `GET /graphql?q=${encodeURIComponent(query)}`;

const cases = [
  [ask('query Monthly { idle report }'), 'GET /graphql /graphql graphql query Monthly Query.report'],
  [ask('{ order { total } }'), 'GET /graphql /graphql graphql query Order.total'],
];

module.exports = { cases, idle: ask('query Idle { idle }'), start };
