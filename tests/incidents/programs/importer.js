// Rejects each bad row by throwing.
'use strict';

const { repeat, stallOnGo } = require('../../support/program');

class RowError extends Error {
  constructor(row) {
    super('the quantity is missing');
    this.row = row;
  }
}

function checkRow(row) {
  if (!row.quantity) throw new RowError(row); // guilty
}

function importRows() {
  const rejected = [];
  for (let id = 0; id < 500; id++) {
    try {
      checkRow({ id });
    } catch (error) {
      rejected.push(error.row);
    }
  }
  return rejected;
}

stallOnGo(() => repeat(importRows));
