// Another process, which computes for as many milliseconds as the argument says.
'use strict';

const { onGo, repeat, sayBlocking } = require('../../support/program');
const { compute } = require('./data');

process.title = 'nightly-batch';
onGo(() => {
  sayBlocking();
  repeat(compute, Number(process.argv[2]));
});
