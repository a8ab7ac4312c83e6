// A burst of requests, each with a session token to verify.
'use strict';

const jwt = require('jsonwebtoken');
const drive = require('../drive');

const SECRET = 'a made-up secret for signing sessions';
const tokens = Array.from({ length: 2500 }, (_, user) => jwt.sign({ user }, SECRET));

function authenticate(token) {
  return jwt.verify(token, SECRET).user; // guilty
}

drive(() => tokens.map(authenticate));
