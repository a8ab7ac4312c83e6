// Real database servers for the tests: each in a temporary folder, on a loopback port of its own.
'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const os = require('node:os');
const path = require('node:path');

const { Child } = require('./child');
const { cacheDir } = require('./nodes');
const { makeCertificate } = require('./web-client');

const HOST = '127.0.0.1';
const NOBODY = 65534;
const POSTGRES_DIR = '/usr/lib/postgresql';
const POSTGRES_PORT = 5432;

const postgresVersion = fs.existsSync(POSTGRES_DIR) ? fs.readdirSync(POSTGRES_DIR).at(-1) : 'none';
const postgresProgram = (name) => path.join(POSTGRES_DIR, postgresVersion, 'bin', name);
const flags = (settings) => Object.entries(settings).map(([name, value]) => `--${name}=${value}`);

// `args` and `client` get { dir, port, tlsPort, pem }; `pem` is undefined without TLS.
const SERVERS = {
  postgres: {
    program: postgresProgram('postgres'),
    // It refuses root. When the first process of a pid namespace is killed, its children go too.
    wrapper: ['unshare', '--ipc', '--pid', '--kill-child', `--setuid=${NOBODY}`, `--setgid=${NOBODY}`],
    setup: [postgresProgram('initdb'), '-D', 'data', '--no-sync', '--no-locale', '--encoding=UTF8', '--auth=trust', '--username=shop'],
    args: ({ port, pem }) => [
      ...['-D', 'data'],
      ...flags({ port, listen_addresses: HOST, unix_socket_directories: '', dynamic_shared_memory_type: 'mmap', fsync: 'off' }),
      ...flags(pem ? { ssl: 'on', ssl_cert_file: pem, ssl_key_file: pem } : {}),
    ],
    ready: [/ready to accept connections/, { fd: 2 }],
    url: (port) => `postgres://shop@${HOST}:${port}/postgres`,
    client: ({ port }, text) => [postgresProgram('psql'), '-XAtq', '-v', 'ON_ERROR_STOP=1', `postgres://shop@${HOST}:${port}/postgres`, '-c', text],
  },
  mariadb: {
    program: '/usr/sbin/mariadbd',
    // With no grant tables, nothing has to be installed first, and a folder is a database.
    setup: ['mkdir', '-p', 'data/shop'],
    args: ({ dir, port, pem }) => [
      ...['--no-defaults', '--skip-grant-tables', '--skip-name-resolve'],
      ...flags({ user: 'root', datadir: `${dir}/data`, tmpdir: dir, socket: `${dir}/socket`, port, 'bind-address': HOST }),
      ...flags({ 'innodb-log-file-size': '8M', 'innodb-buffer-pool-size': '32M', 'innodb-flush-log-at-trx-commit': 0 }),
      ...flags(pem ? { 'ssl-cert': pem, 'ssl-key': pem } : {}),
    ],
    ready: [/ready for connections/, { fd: 2 }],
    url: (port) => `mysql://shop@${HOST}:${port}/shop`,
    client: ({ dir }, text) => ['mariadb', '--no-defaults', '-BN', '-S', `${dir}/socket`, 'shop', '-e', text],
  },
  redis: {
    program: '/usr/bin/redis-server',
    hasTlsPort: true,
    args: ({ dir, port, tlsPort, pem }) => [
      ...['--port', port, '--bind', HOST, '--unixsocket', `${dir}/socket`, '--save', ''],
      ...(pem ? ['--tls-port', tlsPort, '--tls-cert-file', pem, '--tls-key-file', pem, '--tls-auth-clients', 'no'] : []),
    ],
    ready: [/ready to accept connections/i],
    url: (port) => `redis://${HOST}:${port}`,
    client: ({ dir }, text) => ['redis-cli', '-s', `${dir}/socket`, ...text.split(' ')],
  },
  mongodb: {
    program: path.join(cacheDir, 'mongodb', 'conda', 'bin', 'mongod'),
    args: ({ dir, port, pem }) => [
      '--nounixsocket',
      ...flags({ dbpath: dir, port, bind_ip: HOST, wiredTigerCacheSizeGB: 0.25, setParameter: 'diagnosticDataCollectionEnabled=false' }),
      ...(pem ? [...flags({ tlsMode: 'allowTLS', tlsCertificateKeyFile: pem, tlsCAFile: pem }), '--tlsAllowConnectionsWithoutCertificates'] : []),
    ],
    ready: [/Waiting for connections/],
    url: (port) => `mongodb://${HOST}:${port}/shop`,
  },
};

/** Why a test of that server has to be skipped, or false. */
function missingDatabase(kind) {
  const { program } = SERVERS[kind];
  return !fs.existsSync(program) && `${program} is missing; scripts/setup test installs it`;
}

/** Two ports that are free now. */
async function freePorts() {
  const servers = [0, 0].map((port) => net.createServer().listen(port, HOST));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

async function outputOf(argv, cwd) {
  const { status, stdout, stderr } = await new Child(argv, { cwd }).wait();
  assert.equal(status, 0, `${argv.join(' ')}: ${stderr}`);
  return stdout.trim();
}

/**
 * Starts a server and waits until it is ready. The user "shop" needs no password.
 *
 * @param {'postgres' | 'mariadb' | 'redis' | 'mongodb'} kind
 * @param {object} [options]
 * @param {boolean} [options.tls] Also takes TLS, on `tlsPort`, with a self-signed certificate.
 * @param {string[]} [options.args] More arguments for the server.
 * @param {{ wrapper: string[] }} [options.network] One of inspected.js, to run in.
 * @param {number} [options.port] Only for a network of the test's own.
 * @returns `query(text)` gives the output of the server's own client; MongoDB has none. MariaDB
 *   and Redis also listen on `socket`.
 */
async function startDatabase(kind, { tls, args = [], network, port: fixedPort } = {}) {
  assert.ok(!missingDatabase(kind), missingDatabase(kind));
  const { program, wrapper = [], setup, ready, ...how } = SERVERS[kind];
  const inNetwork = network?.wrapper ?? [];
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-database-'));
  let server;
  const stop = async () => {
    await server?.kill();
    fs.rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  };
  try {
    const pem = tls ? makeCertificate(dir) : undefined;
    if (pem) fs.chmodSync(pem, 0o600);
    for (const file of pem ? [dir, pem] : [dir]) fs.chownSync(file, NOBODY, NOBODY);
    if (setup) await outputOf([...wrapper, ...setup], dir);
    const [port, otherPort] = fixedPort ? [fixedPort, fixedPort + 1] : await freePorts();
    const place = { dir, port, tlsPort: how.hasTlsPort ? otherPort : port, pem };
    server = new Child([...inNetwork, ...wrapper, program, ...how.args(place), ...args], { cwd: dir });
    await server.waitForLine(...ready);
    const query = (text) => outputOf([...inNetwork, ...how.client(place, text)]);
    return { port, tlsPort: place.tlsPort, socket: `${dir}/socket`, url: how.url(port), query, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** A PostgreSQL on its usual port in a network of inspected.js, for one test. Gives the port. */
async function startPostgres(t, network) {
  const { port, stop } = await startDatabase('postgres', { network, port: POSTGRES_PORT });
  t.after(stop);
  return port;
}

module.exports = { missingDatabase, startDatabase, startPostgres };
