// Writes to a database that another connection has locked, until the busy timeout.
'use strict';

const { DatabaseSync } = require('node:sqlite');

const { stallOnGo } = require('../../support/program');

const backup = new DatabaseSync('bookings.db');
const database = new DatabaseSync('bookings.db');
database.exec('CREATE TABLE bookings (seat); PRAGMA busy_timeout = 250');
backup.exec('BEGIN EXCLUSIVE');

function saveBooking() {
  try {
    database.exec('INSERT INTO bookings VALUES (12)'); // guilty
  } catch (error) {
    if (!backup.isTransaction) throw error;
  }
}

stallOnGo(saveBooking);
