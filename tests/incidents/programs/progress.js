// Prints a line to the terminal.
'use strict';

const { sayBlocking, stallOnGo } = require('../../support/program');

function showProgress(percent) {
  console.log(`imported ${percent}%`); // guilty
}

showProgress(0);
stallOnGo(() => {
  sayBlocking();
  showProgress(50);
});
