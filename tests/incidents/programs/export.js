// Serialises a large response.
'use strict';

const { repeat, stallOnGo } = require('../../support/program');
const { products } = require('./data');

const rows = products(20_000);

function buildExport() {
  const body = JSON.stringify({ rows }); // guilty
  return body.length;
}

stallOnGo(() => repeat(buildExport));
