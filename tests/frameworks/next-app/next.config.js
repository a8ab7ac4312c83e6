'use strict';

const path = require('node:path');

module.exports = { turbopack: { root: path.dirname(__dirname) }, experimental: { cpus: 1 } };
