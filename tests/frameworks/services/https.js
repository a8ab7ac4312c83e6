'use strict';

const fs = require('node:fs');
const https = require('node:https');

const { listen } = require('../shared');
const { answer, cases } = require('./http');

async function start() {
  const pem = fs.readFileSync(process.env.CERTIFICATE);
  return { ...(await listen(https.createServer({ key: pem, cert: pem }, answer))), isTls: true };
}

module.exports = { cases: cases.slice(1, 2), start };
