// Loads a large package on first use.
'use strict';

const { stallOnGo } = require('../../support/program');

function compilerVersion() {
  const compiler = require('typescript'); // guilty
  return compiler.version;
}

stallOnGo(compilerVersion);
