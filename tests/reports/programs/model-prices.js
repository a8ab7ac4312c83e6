// Builds a catalogue of models, each with its price from a table in SQLite.
'use strict';

const { DatabaseSync } = require('node:sqlite');
const drive = require('../drive');

const db = new DatabaseSync(':memory:');
db.exec('CREATE TABLE prices (provider TEXT, json TEXT)');
for (let provider = 0; provider < 180; provider++) {
  const prices = Array.from({ length: 45 }, (_, i) => [`model-${provider}-${i}`, { input: i / 4, output: i / 2, cached: 0.1 }]);
  db.prepare('INSERT INTO prices VALUES (?, ?)').run(`p${provider}`, JSON.stringify(Object.fromEntries(prices)));
}
const models = Array.from({ length: 30 }, (_, i) => ({ provider: `p${i}`, id: `model-${i}-1` }));

function loadPrices() {
  const prices = {};
  for (const row of db.prepare('SELECT provider, json FROM prices').all()) {
    prices[row.provider] = JSON.parse(row.json); // guilty
  }
  return prices;
}

function withPrice(model) {
  return { ...model, price: loadPrices()[model.provider][model.id] };
}

drive(() => models.map(withPrice));
