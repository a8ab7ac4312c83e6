// Runs one timer's callback for each length in milliseconds among the arguments.
'use strict';

const { onGo, repeat, timed } = require('../../support/program');
const { compute } = require('../programs/data');

const step = () => compute(5000);

repeat(step, 20);
onGo(async () => {
  for (const lengthMs of process.argv.slice(2)) await timed(() => repeat(step, Number(lengthMs)));
});
