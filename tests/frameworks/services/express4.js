'use strict';

const { cases, startWith } = require('./express');

module.exports = { cases, start: () => startWith(require('express4')) };
