'use strict';

const crypto = require('node:crypto');

const HASH_ROUNDS = 210_000;
const HASH_BYTES = 64;

/**
 * Fault: the nested quantifiers backtrack exponentially on a name that almost matches.
 * @param {string} name
 * @returns {boolean}
 */
function isValidName(name) {
  return /^([A-Za-z]+ ?)+$/.test(name);
}

/**
 * Fault: the key is derived on the event loop, where crypto.pbkdf2 would use the thread pool.
 * @param {string} password
 * @param {string} salt
 * @returns {string}
 */
function hashPassword(password, salt) {
  const key = crypto.pbkdf2Sync(password, salt, HASH_ROUNDS, HASH_BYTES, 'sha512');
  return key.toString('hex');
}

module.exports = { hashPassword, isValidName };
