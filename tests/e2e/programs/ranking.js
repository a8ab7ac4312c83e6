// The application's own callback is hot, under lodash. The argument is its cost.
'use strict';

const _ = require('lodash');

const { repeat, stallOnGo } = require('../../support/program');

const rows = Array.from({ length: 20_000 }, (_value, i) => ({ id: (i * 7919) % 20_011 }));
const rounds = Number(process.argv[2]);

function rankOf(row) {
  let rank = row.id;
  for (let i = 0; i < rounds; i++) rank = (rank * 31 + i) % 1_000_003;
  return rank;
}

const rankRows = () => _.sortBy(rows, rankOf);

repeat(rankRows, 100);
stallOnGo(() => repeat(rankRows));
