// Notes where each query came from. It runs bundled, under --enable-source-maps.
'use strict';

const lodash = require('lodash');

const { repeat, stallOnGo } = require('../../support/program');

function queryOrigin() {
  return new Error('origin').stack; // guilty
}

queryOrigin();
stallOnGo(() => repeat(() => lodash.times(20, queryOrigin)));
