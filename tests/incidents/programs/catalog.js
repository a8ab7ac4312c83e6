// Parses a large document.
'use strict';

const { repeat, stallOnGo } = require('../../support/program');
const { products } = require('./data');

const body = JSON.stringify(products(20_000));

function loadCatalog() {
  const catalog = JSON.parse(body); // guilty
  return catalog.length;
}

stallOnGo(() => repeat(loadCatalog));
