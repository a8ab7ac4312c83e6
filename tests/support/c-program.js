// Builds the small C programs that measurements need.
'use strict';

const { execFileSync } = require('node:child_process');
const path = require('node:path');

const { loopscopePath } = require('./loopscope');

const built = new Set();

/** The binary of this source file, built beside loopscope on first use. */
function cProgram(source) {
  const binary = path.join(path.dirname(loopscopePath), path.basename(source, '.c'));
  if (!built.has(binary)) execFileSync('cc', ['-O2', '-o', binary, source]);
  built.add(binary);
  return binary;
}

module.exports = { cProgram };
