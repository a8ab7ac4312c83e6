// Shared by the scripts that kernel.test.js runs in its guests.
'use strict';

const fs = require('node:fs');

/** A wrapper that runs a command as nobody, with only these capabilities. */
function asOwner(...capabilities) {
  const list = ['-all', ...capabilities.map((name) => `+${name}`)].join();
  const user = ['--reuid=65534', '--regid=65534', '--clear-groups'];
  return ['setpriv', ...user, `--inh-caps=${list}`, `--ambient-caps=${list}`];
}

/** Sets a sysctl of the guest. */
const setKernel = (name, value) => fs.writeFileSync(`/proc/sys/kernel/${name}`, String(value));

module.exports = { asOwner, setKernel };
