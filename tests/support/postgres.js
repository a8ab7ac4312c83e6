// A PostgreSQL of Debian's for one test, as nobody, on a network namespace's loopback.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');

const { Child } = require('./child');
const { owned, scratchDir } = require('./deployed');

const VERSIONS_DIR = '/usr/lib/postgresql';
const PORT = 5432;
const NOBODY = 65534;

/** `network` is one of inspected.js. The user "shop" needs no password. Gives the port. */
async function startPostgres(t, network) {
  assert.ok(fs.existsSync(VERSIONS_DIR), 'PostgreSQL is missing; scripts/setup test installs it');
  const bin = path.join(VERSIONS_DIR, fs.readdirSync(VERSIONS_DIR).at(-1), 'bin');
  const cwd = scratchDir(t);
  fs.chownSync(cwd, NOBODY, NOBODY);
  // When the first process of a pid namespace is killed, its children go too.
  const confined = [...network.wrapper, 'unshare', '--ipc', '--pid', '--kill-child', `--setuid=${NOBODY}`, `--setgid=${NOBODY}`];
  const run = (name, ...args) => owned(t, new Child([...confined, path.join(bin, name), '-D', 'data', ...args], { cwd }));

  const initdb = run('initdb', '--no-sync', '--no-locale', '--auth=trust', '--username=shop');
  assert.equal((await initdb.wait()).status, 0, initdb.stderr);
  const settings = [`port=${PORT}`, 'listen_addresses=127.0.0.1', 'unix_socket_directories=', 'dynamic_shared_memory_type=mmap'];
  const server = run('postgres', ...settings.flatMap((setting) => ['-c', setting]));
  await server.waitForLine(/ready to accept connections/, { fd: 2 });
  return PORT;
}

module.exports = { startPostgres };
