// Hashes large uploads, in assembly that keeps no frame pointer.
'use strict';

const crypto = require('node:crypto');

const { repeat, stallOnGo } = require('../../support/program');

const upload = Buffer.alloc(16 * 2 ** 20, 'video');

function entityTag() {
  return crypto.createHash('sha256').update(upload).digest('hex'); // guilty
}

stallOnGo(() => repeat(entityTag));
