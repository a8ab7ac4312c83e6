// Wrappers that run loopscope with fewer rights, and the small C programs that some tests need.
'use strict';

const { execFileSync } = require('node:child_process');
const path = require('node:path');

const { scratchDir } = require('./deployed');

const NOBODY = '--reuid=65534 --regid=65534 --clear-groups';

/** Runs the binary by descriptor, since that user may not be able to reach the checkout. */
const asNobody = ['sh', '-c', `exec 3<"$0"; exec setpriv ${NOBODY} /proc/self/fd/3 "$@"`];

const withPtraceOnly = ['setpriv', '--bounding-set=-all,+sys_ptrace'];

/** Builds e2e/programs/NAME.c, and gives the path of a binary that goes when the test ends. */
function compiled(t, name) {
  const binary = path.join(scratchDir(t), name);
  execFileSync('cc', ['-o', binary, path.join(__dirname, '..', 'e2e', 'programs', `${name}.c`)]);
  return binary;
}

module.exports = { asNobody, compiled, withPtraceOnly };
