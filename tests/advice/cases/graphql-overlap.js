// Expected: cpu-hog in graphql's validation (OverlappingFieldsCanBeMergedRule), called from answer, at the marked line.
// Advice must say: it is validation, not the resolvers; cache validated documents, or limit the size of a query.
'use strict';

const { stallOnGo } = require('../../support/program');
const { load } = require('../load');

const { buildSchema, graphql } = load('graphql');
const schema = buildSchema('type Book { id: ID title: String pages: Int } type Query { book: Book }');
const names = Array.from({ length: 330 }, (_, i) => `Part${i}`);
const source = `{ book { ${names.map((n) => `...${n}`).join(' ')} } }\n` +
  names.map((n) => `fragment ${n} on Book { id title pages }`).join('\n');
const rootValue = { book: () => ({ id: 1, title: 'A title', pages: 10 }) };

async function answer() {
  const result = await graphql({ schema, source, rootValue }); // guilty
  if (result.errors) throw result.errors[0];
}

stallOnGo(() => { for (let i = 0; i < 2; i++) answer(); });
