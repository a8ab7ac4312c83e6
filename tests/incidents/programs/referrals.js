// Joins a table with itself, with no index to help.
'use strict';

const { DatabaseSync } = require('node:sqlite');

const { repeat, stallOnGo } = require('../../support/program');

const database = new DatabaseSync(':memory:');
database.exec(`
  CREATE TABLE customers AS
  WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids LIMIT 800)
  SELECT id, id * 7 % 1000 AS score FROM ids`);
const pairs = database.prepare(
  'SELECT count(*) FROM customers a, customers b WHERE a.score < b.id',
);

function countReferrals() {
  return pairs.get(); // guilty
}

stallOnGo(() => repeat(countReferrals));
