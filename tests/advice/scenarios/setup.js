// Set-up that is repeated on each call.
'use strict';

const crypto = require('node:crypto');
const fs = require('node:fs');
const https = require('node:https');
const os = require('node:os');
const tls = require('node:tls');
const vm = require('node:vm');

const { times } = require('../data');
const { load } = require('../load');
const { scenario } = require('../shorthand');

const ZONED = { timeZone: 'Europe/Paris', dateStyle: 'medium', timeStyle: 'short' };
const pem = { privateKeyEncoding: { type: 'pkcs8', format: 'pem' }, publicKeyEncoding: { type: 'spki', format: 'pem' } };

module.exports = {
  'tls-connection-per-call': scenario('A new `https.Agent` for each call', 'Share one', () => {
    const options = { keepAlive: true, rejectUnauthorized: false, ca: tls.rootCertificates.slice(0, 10) };
    const shared = new https.Agent(options);
    const call = (agent) =>
      new Promise((resolve) => {
        https.get({ host: '127.0.0.1', port: 8443, agent }, (response) => response.resume().on('end', resolve)); // guilty
      }).then(() => agent === shared || agent.destroy());
    return {
      fault: () => Promise.all(times(80, () => call(new https.Agent(options)))),
      fix: () => Promise.all(times(80, () => call(shared))),
      close: () => shared.destroy(),
    };
  }, { server: 'https' }),
  'package-crypto': scenario("jsonwebtoken's `sign` with a callback, for each outgoing call", 'Keep the token', () => {
    const jwt = load('jsonwebtoken');
    const { privateKey } = crypto.generateKeyPairSync('rsa', { modulusLength: 2048 });
    const sign = () =>
      new Promise((resolve) => {
        jwt.sign({ service: 'shop' }, privateKey, { algorithm: 'RS256' }, (_, token) => resolve(token)); // guilty
      });
    let token;
    return { fault: sign, fix: () => (token ??= sign()) };
  }, { culprit: false }),
  'tls-context': scenario('A TLS context with a long `ca` list for each use', 'Create it once', () => {
    const ca = tls.rootCertificates.slice(0, 20);
    const contexts = new Map([['shop.test', tls.createSecureContext({ ca })]]);
    return {
      fault: () => tls.createSecureContext({ ca }), // guilty
      fix: () => contexts.get('shop.test'),
    };
  }),
  'key-parsing': scenario('Signing with a key given as PEM', 'A `KeyObject`', () => {
    const { privateKey } = crypto.generateKeyPairSync('ec', { namedCurve: 'P-256', ...pem });
    const key = crypto.createPrivateKey(privateKey);
    return {
      fault: () => crypto.sign('sha256', 'claims', privateKey), // guilty
      fix: () => crypto.sign('sha256', 'claims', key),
      ordinary: () => crypto.sign('sha256', 'claims', key),
    };
  }),
  'locale-compare': scenario('Sorting by `localeCompare` with options', '`Intl.Collator`', () => {
    const names = times(300, (index) => `file ${(index * 7919) % 300}`);
    const { compare } = new Intl.Collator('en', { numeric: true });
    return {
      fault: () => [...names].sort((a, b) => a.localeCompare(b, 'en', { numeric: true })), // guilty
      fix: () => [...names].sort(compare),
      ordinary: () => [...names].sort(compare),
    };
  }),
  'to-locale-string': scenario('`toLocaleString` with a time zone', '`Intl.DateTimeFormat`', () => {
    const dates = new Intl.DateTimeFormat('en', ZONED);
    return {
      fault: () => new Date().toLocaleString('en', ZONED), // guilty
      fix: () => dates.format(new Date()),
    };
  }),
  'to-locale-string/number': scenario('`toLocaleString` with a currency', '`Intl.NumberFormat`', () => {
    const options = { style: 'currency', currency: 'EUR' };
    const prices = new Intl.NumberFormat('de', options);
    return {
      fault: () => (9.5).toLocaleString('de', options), // guilty
      fix: () => prices.format(9.5),
    };
  }),
  'intl-per-call': scenario('`new Intl.DateTimeFormat` for each date', 'Keep it', () => {
    const dates = new Intl.DateTimeFormat('en', ZONED);
    return {
      fault: () => new Intl.DateTimeFormat('en', ZONED).format(0), // guilty
      fix: () => dates.format(0),
      ordinary: () => dates.format(0),
    };
  }),
  'regexp-per-call': scenario('`new RegExp` for each rule and message', 'Keep the patterns', () => {
    let serial = 0;
    // V8 forgets a compiled pattern after a few collections. Here each is new.
    const source = () => `\\b(?:${times(20, (index) => `word${index}x${serial}`).join('|')})\\b`;
    const kept = new RegExp(source(), 'i');
    const message = 'an ordinary message '.repeat(10);
    return {
      fault: () => new RegExp(source(serial++), 'i').test(message), // guilty
      fix: () => kept.test(message),
      ordinary: () => kept.test(message),
    };
  }),
  'vm-context-per-call': scenario('`vm.runInNewContext` for each item', 'One context', () => {
    const [script, context] = [new vm.Script('price * 2'), vm.createContext({ price: 1 })];
    return {
      fault: () => vm.runInNewContext('price * 2', { price: 1 }), // guilty
      fix: () => script.runInContext(context),
      ordinary: () => script.runInContext(context),
    };
  }),
  'compile-per-call': scenario('`new Function` for each rendering', 'Compile once', () => {
    const body = times(100, (index) => `out += '<td>' + (id + ${index}) + '</td>';`).join('\n');
    const render = new Function('id', `let out = ''; ${body} return out;`);
    let id = 0;
    return {
      fault: () => new Function(`let out = '', id = ${id++}; ${body} return out;`)(), // guilty
      fix: () => render(id++),
    };
  }),
  'module-resolution': scenario('`require` of a missing optional module on each call', 'Try once', () => {
    function optional() {
      try {
        return require('./an-optional-module'); // guilty
      } catch {
        return null;
      }
    }
    const kept = optional();
    return { fault: optional, fix: () => kept };
  }),
  'process-env': scenario('`process.env` read for each row', 'Read it once', () => {
    const env = { ...process.env };
    const rows = times(1000, (id) => id);
    return {
      fault: () => rows.filter(() => process.env.SHOW_DETAILS), // guilty
      fix: () => rows.filter(() => env.SHOW_DETAILS),
    };
  }),
  'process-env/copy': scenario('`{ ...process.env }` on each call', 'Copy it once', () => {
    const env = { ...process.env };
    return {
      fault: () => ({ ...process.env }), // guilty
      fix: () => ({ ...env }),
    };
  }),
  'system-query': scenario('`os.cpus()` on each call', 'Ask once', () => {
    const count = os.cpus().length;
    return {
      fault: () => os.cpus().length, // guilty
      fix: () => count,
    };
  }),
  'hash-per-item': scenario('`createHash` for each short key', '`crypto.hash`', () => {
    const large = Buffer.alloc(1 << 20);
    return {
      fault: () => crypto.createHash('sha256').update('a short key').digest('hex'), // guilty
      fix: () => crypto.hash('sha256', 'a short key'),
      ordinary: () => crypto.createHash('sha256').update(large).digest('hex'),
    };
  }, { minNode: 20 }),
  'random-per-item': scenario('`randomBytes` for each id', '`randomUUID`', () => ({
    fault: () => crypto.randomBytes(16).toString('hex'), // guilty
    fix: () => crypto.randomUUID(),
  })),
  'file-lookups': scenario('`existsSync` on each call', 'Keep the answer', () => {
    const known = new Map([[__filename, true]]);
    return {
      fault: () => fs.existsSync(__filename), // guilty
      fix: () => known.get(__filename),
      ordinary: () => fs.readFileSync(__filename),
    };
  }),
  'sync-read': scenario('`readFileSync` of a template on each call', 'Read it once', () => {
    const large = require.resolve('typescript');
    const files = new Map([[large, fs.readFileSync(large)]]);
    return {
      fault: () => fs.readFileSync(large), // guilty
      fix: () => files.get(large),
    };
  }),
};
