// Debian's nginx, in front of `loopscope serve`, set up as docs/guide/serve.md says.
'use strict';

const fs = require('node:fs');
const path = require('node:path');

const { Child } = require('./child');
const { owned, scratchDir } = require('./deployed');
const { cacheDir } = require('./nodes');

const TEMPORARY_FOLDERS = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];

/**
 * `port` is fixed, so call it in a network namespace of the test's own. `servers` gives, for each
 * path, the port of the server behind it.
 */
async function startProxy(t, port, servers) {
  const binary = path.join(cacheDir, 'nginx', 'debian', 'sbin', 'nginx');
  if (!fs.existsSync(binary)) throw new Error(`${binary} is missing; run scripts/setup test`);
  const dir = scratchDir(t);
  const locations = Object.entries(servers).map(
    ([prefix, behind]) => `location ${prefix} {
      proxy_pass http://127.0.0.1:${behind}/;
      proxy_set_header Host $host;
      proxy_read_timeout 330s;
    }`,
  );
  const settings = `daemon off; master_process off; pid nginx.pid; error_log stderr notice;
    events {}
    http {
      access_log off;
      ${TEMPORARY_FOLDERS.map((name) => `${name}_temp_path ${name};`).join(' ')}
      server { listen 127.0.0.1:${port}; ${locations.join('\n')} }
    }`;
  fs.writeFileSync(path.join(dir, 'nginx.conf'), settings);
  const nginx = owned(t, new Child([binary, '-p', dir, '-c', 'nginx.conf', '-e', 'stderr']));
  // It listens before it chooses how to poll.
  await nginx.waitForLine(/event method/, { fd: 2 });
  return nginx;
}

module.exports = { startProxy };
