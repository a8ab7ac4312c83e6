// Expected: cpu-hog in process.env's getter (getenv), called from formatRow, at the marked line.
// Advice must say: each read of process.env searches the whole environment; read it once.
'use strict';

const { stallOnGo } = require('../../support/program');

for (let i = 0; i < 3000; i++) process.env[`SERVICE_${i}_PORT`] = String(10000 + i);
const rows = Array.from({ length: 24000 }, (_, id) => ({ id, amount: id * 3 }));

function formatRow(row) {
  const verbose = process.env.SHOW_DETAILS === 'yes'; // guilty
  return verbose ? `${row.id}: ${row.amount}` : row.id;
}

stallOnGo(() => rows.map(formatRow));
