// A network namespace with programs/slow-peers.js in it, which is also its only name server.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const { after, scratchDir } = require('./deployed');
const { newNetwork } = require('./inspected');

const peers = require.resolve('../e2e/programs/slow-peers');

/** Gives the network, a folder with named pipes, and start(script, options) for a target. */
async function withSlowPeers(t) {
  const dir = scratchDir(t);
  const at = (name) => path.join(dir, name);
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test';
  const identity = execFileSync('openssl', [...request.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1', '-keyout', '-'], { stdio: 'pipe' });
  fs.writeFileSync(at('identity.pem'), identity);
  fs.writeFileSync(at('resolv.conf'), 'nameserver 127.0.0.1\nsearch .\n');
  fs.writeFileSync(at('nsswitch.conf'), 'hosts: dns\n');
  execFileSync('mkfifo', ['opened', 'read', 'never'].map(at));

  const network = await newNetwork(t);
  await network.start({ script: peers, args: [at('socket'), at('identity.pem')] });
  const mounts = ['resolv.conf', 'nsswitch.conf'].map((name) => `mount --bind ${at(name)} /etc/${name}`);
  const wrapper = ['unshare', '--mount', ...after(mounts.join('\n'))];
  const start = (script, { env, ...options }) =>
    network.start({ script, wrapper, env: { NODE_EXTRA_CA_CERTS: at('identity.pem'), ...env }, ...options });
  return { network, dir, start };
}

module.exports = { withSlowPeers };
