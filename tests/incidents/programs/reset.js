// Derives a key for long enough to stall the loop even with a CPU to itself.
'use strict';

const crypto = require('node:crypto');

const { calibrate, stallOnGo } = require('../../support/program');

function resetPassword(rounds) {
  return crypto.pbkdf2Sync('correct horse', 'battery staple', rounds, 64, 'sha512'); // guilty
}

const rounds = calibrate(resetPassword, 110);
stallOnGo(() => resetPassword(rounds));
