// GraphQL servers and clients.
'use strict';

const { orders, times } = require('../data');
const { load } = require('../load');

const SHOP = `
  scalar JSON
  type Customer { name: String email: String }
  type Line { sku: String quantity: Int price: Float }
  type Order { id: Int status: String customer: Customer lines: [Line] }
  type Query { order: Order orders: [Order] ordersJson: JSON }`;
const FIELDS = 'id status customer { name email } lines { sku quantity price }';
const MANY_TYPES = `${SHOP} ${times(150, (index) => `type Report${index} { id: ID title: String order: Order }`).join(' ')}`;

/** A query that is parsed and validated for each request, or once. */
function validation(source) {
  const { buildSchema, execute, graphql, parse, validate } = load('graphql');
  const schema = buildSchema(SHOP);
  const rootValue = { order: orders(1)[0] };
  const document = parse(source);
  if (validate(schema, document).length > 0) throw new Error('the query is not valid');
  return {
    fault: async () => await graphql({ schema, source, rootValue }), // guilty
    fix: () => execute({ schema, document, rootValue }),
  };
}

module.exports = {
  'graphql-overlapping-fields': {
    title: 'graphql: a query of 200 fragments on one field',
    change: 'Cache the validated document',
    report: 'https://github.com/graphql/graphql-js/issues/2185',
    alone: true, // The next scenario has the same line, and one line is one finding.
    setup() {
      const spreads = times(200, (index) => `...Part${index}`).join(' ');
      const fragments = times(200, (index) => `fragment Part${index} on Order { id status }`).join('\n');
      return validation(`{ order { ${spreads} } } ${fragments}`);
    },
  },
  'graphql-validation': {
    title: 'graphql: the same query parsed and validated for each request',
    change: 'Cache the validated document',
    report: 'https://github.com/graphql/express-graphql/issues/474',
    setup: () => validation(`{ ${times(20, (index) => `order${index}: order { ${FIELDS} }`).join(' ')} }`),
  },
  'graphql-schema-building': {
    title: 'graphql: `buildSchema` for each request',
    change: 'Build it once',
    report: 'https://github.com/directus/directus/issues/19664',
    setup() {
      const { buildSchema, graphqlSync } = load('graphql');
      const schema = buildSchema(MANY_TYPES);
      return {
        fault: () => graphqlSync({ schema: buildSchema(MANY_TYPES), source: '{ order { id } }' }), // guilty
        fix: () => graphqlSync({ schema, source: '{ order { id } }' }),
      };
    },
  },
  'graphql-schema-building/tools': {
    title: 'GraphQL Tools: `makeExecutableSchema` for each request',
    change: 'Build it once',
    report: 'https://github.com/prisma-archive/graphql-schema-cache/issues/4',
    setup() {
      const { graphqlSync } = load('graphql');
      const { makeExecutableSchema } = load('@graphql-tools/schema');
      const definition = { typeDefs: MANY_TYPES, resolvers: { Query: { order: () => ({ id: 1 }) } } };
      const schema = makeExecutableSchema(definition);
      return {
        fault: () => graphqlSync({ schema: makeExecutableSchema(definition), source: '{ order { id } }' }), // guilty
        fix: () => graphqlSync({ schema, source: '{ order { id } }' }),
      };
    },
  },
  'graphql-large-result': {
    title: 'graphql: a list of 1,000 objects',
    change: 'Return it as a JSON scalar',
    report: 'https://github.com/apollographql/apollo-server/issues/2766',
    setup() {
      const { buildSchema, execute, parse } = load('graphql');
      const schema = buildSchema(SHOP);
      const list = orders(1000);
      const rootValue = { orders: list, ordersJson: list };
      const [typed, scalar] = [parse(`{ orders { ${FIELDS} } }`), parse('{ ordersJson }')];
      const slowResolvers = { orders: times(10, () => ({ id: () => times(50_000, Math.sqrt).length })) };
      return {
        fault: () => JSON.stringify(execute({ schema, document: typed, rootValue })), // guilty
        fix: () => JSON.stringify(execute({ schema, document: scalar, rootValue })),
        ordinary: () => execute({ schema, document: typed, rootValue: slowResolvers }),
      };
    },
  },
  'apollo-client-cache': {
    title: 'Apollo Client: a result of 500 objects goes through its cache',
    change: "`fetchPolicy: 'no-cache'`",
    report: 'https://github.com/apollographql/apollo-client/issues/1240',
    culprit: false,
    setup() {
      const { ApolloClient, ApolloLink, InMemoryCache, Observable, gql } = load('@apollo/client/core');
      const typed = (__typename, fields) => ({ __typename, ...fields });
      const result = JSON.stringify({
        data: {
          orders: orders(500).map(({ customer, lines, ...rest }) =>
            typed('Order', { ...rest, customer: typed('Customer', customer), lines: lines.map((line) => typed('Line', line)) }),
          ),
        },
      });
      const answer = (observer) => {
        observer.next(JSON.parse(result));
        observer.complete();
      };
      const link = new ApolloLink(() => new Observable(answer));
      const query = gql(`{ orders { ${FIELDS} } }`);
      const client = () => new ApolloClient({ link, cache: new InMemoryCache() });
      return {
        fault: async () => await client().query({ query }), // guilty
        fix: () => client().query({ query, fetchPolicy: 'no-cache' }),
      };
    },
  },
  'graphql-resolver-spans': {
    title: 'OpenTelemetry: a span for each field of a GraphQL result',
    change: '`ignoreResolveSpans: true`',
    report: 'https://github.com/open-telemetry/opentelemetry-js-contrib/issues/1739',
    alone: true,
    fixEnv: { IGNORE_RESOLVE_SPANS: '1' },
    setup() {
      const { BasicTracerProvider } = load('@opentelemetry/sdk-trace-base');
      const { GraphQLInstrumentation } = load('@opentelemetry/instrumentation-graphql');
      const instrumentation = new GraphQLInstrumentation({ ignoreResolveSpans: Boolean(process.env.IGNORE_RESOLVE_SPANS) });
      instrumentation.setTracerProvider(new BasicTracerProvider());
      const { buildSchema, execute, parse } = load('graphql');
      const request = { schema: buildSchema(SHOP), document: parse(`{ orders { ${FIELDS} } }`), rootValue: { orders: orders(300) } };
      return {
        fault: () => execute(request), // guilty
      };
    },
  },
};
