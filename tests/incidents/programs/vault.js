// Derives keys with scrypt.
'use strict';

const crypto = require('node:crypto');

const { repeat, stallOnGo } = require('../../support/program');

function unlockVault() {
  return crypto.scryptSync('correct horse', 'battery staple', 64); // guilty
}

stallOnGo(() => repeat(unlockVault));
