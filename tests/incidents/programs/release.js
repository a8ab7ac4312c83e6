// Runs a slow command through the shell.
'use strict';

const { execSync } = require('node:child_process');

const { stallOnGo } = require('../../support/program');

function currentRevision() {
  return execSync('sleep 0.25').toString(); // guilty
}

stallOnGo(currentRevision);
