// Ordinary work for 150 ms of wall time, for the test to disturb from outside.
'use strict';

const { repeat, sayBlocking, stallOnGo } = require('../../support/program');
const { compute } = require('./data');

stallOnGo(() => {
  sayBlocking();
  repeat(compute, 150);
});
