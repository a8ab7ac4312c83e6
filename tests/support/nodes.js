// The official Node builds that the tests run their targets on.
'use strict';

const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const versions = require('../node-versions.json');

const cacheHome = process.env.XDG_CACHE_HOME || path.join(os.homedir(), '.cache');
const cacheDir = process.env.LOOPSCOPE_CACHE || path.join(cacheHome, 'loopscope');

const majorOf = (version) => Number.parseInt(version, 10);

/** The full version for a major (22 gives its latest release); a full version is kept. */
function resolveVersion(version) {
  return versions.latest.find((latest) => String(majorOf(latest)) === String(version)) ?? version;
}

/** The binary of a version or a major; by default, of the newest major. */
function nodePath(version = versions.latest.at(-1)) {
  const binary = path.join(cacheDir, 'node', String(resolveVersion(version)), 'bin', 'node');
  if (!fs.existsSync(binary)) {
    throw new Error(`${binary} is missing; scripts/test installs the Node builds`);
  }
  return binary;
}

module.exports = { cacheDir, majorOf, nodePath, resolveVersion, versions };
