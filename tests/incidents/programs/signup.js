// Checks a name with a pattern that backtracks; with "forever", on input that never ends.
'use strict';

const { repeat, sayBlocking, stallOnGo } = require('../../support/program');

const DISPLAY_NAME = /^(\w+\s?)*$/;
const forever = process.argv[2] === 'forever';

function acceptName(name) {
  return DISPLAY_NAME.test(name); // guilty
}

acceptName('Ada Lovelace');
acceptName('Grace Hopper');
stallOnGo(() => {
  if (forever) sayBlocking();
  repeat(() => acceptName(`${'a'.repeat(forever ? 60 : 21)}!`));
});
