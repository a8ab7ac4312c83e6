// What reload.js loads.
'use strict';

function buildTable() {
  return new Array(8000).fill(0);
}

const table = buildTable();

module.exports = { lookUp: (index) => table[index] };
