// One schema on four GraphQL servers, each under a path with its name.
'use strict';

const { once } = require('node:events');
const http = require('node:http');

const { ApolloServer } = require('@apollo/server');
const { startStandaloneServer } = require('@apollo/server/standalone');
const fastify = require('fastify');
const { createHandler } = require('graphql-http/lib/use/http');
const { createSchema, createYoga } = require('graphql-yoga');
const mercurius = require('mercurius');

const { onGo } = require('../support/program');
const { blockUntilExists } = require('./rpc');

const typeDefs = 'type Query { order(id: String): String, report(until: String): String } type Mutation { reset(to: String): String }';
const resolvers = {
  Query: {
    order: () => 'one',
    report(parent, { until }) {
      blockUntilExists(until);
      return 'long';
    },
  },
  Mutation: { reset: () => 'done' },
};

async function listen(handler) {
  const server = http.createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return server.address().port;
}

async function main() {
  const schema = createSchema({ typeDefs, resolvers });
  const apollo = await startStandaloneServer(new ApolloServer({ typeDefs, resolvers }), {
    listen: { port: 0, host: '127.0.0.1' },
  });
  const app = fastify().register(mercurius, { schema: typeDefs, resolvers, path: '/mercurius' });
  await app.listen({ port: 0, host: '127.0.0.1' });
  const ports = {
    apollo: Number(new URL(apollo.url).port),
    yoga: await listen(createYoga({ schema, graphqlEndpoint: '/yoga' })),
    mercurius: app.server.address().port,
    plain: await listen(createHandler({ schema })),
  };
  onGo(() => {}, { ports });
}

main();
