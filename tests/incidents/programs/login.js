// Derives a key from a password with PBKDF2.
'use strict';

const crypto = require('node:crypto');

const { calibrate, stallOnGo } = require('../../support/program');

function checkPassword(rounds) {
  return crypto.pbkdf2Sync('correct horse', 'battery staple', rounds, 64, 'sha512'); // guilty
}

const rounds = calibrate(checkPassword);
stallOnGo(() => checkPassword(rounds));
