// Builds the small C programs that tests and measurements need.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const { scratchDir } = require('./deployed');
const { loopscopePath } = require('./loopscope');

const built = new Set();

/** The binary of this source file, built beside loopscope on first use. */
function cProgram(source) {
  const binary = path.join(path.dirname(loopscopePath), path.basename(source, '.c'));
  // A guest is given its programs.
  if (built.has(binary) || process.env.LOOPSCOPE_IN_GUEST) return binary;
  // Another test file may be running it, so it is replaced in one step.
  const draft = `${binary}.${process.pid}`;
  execFileSync('cc', ['-O2', '-o', draft, source]);
  fs.renameSync(draft, binary);
  built.add(binary);
  return binary;
}

/** Builds e2e/programs/NAME.c, and gives the path of a binary that goes when the test ends. */
function compiled(t, name, flags = []) {
  const binary = path.join(scratchDir(t), name);
  execFileSync('cc', [...flags, '-o', binary, path.join(__dirname, '..', 'e2e', 'programs', `${name}.c`)]);
  return binary;
}

module.exports = { cProgram, compiled };
