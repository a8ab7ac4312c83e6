// Tokens, passwords and cryptography in JavaScript.
'use strict';

const crypto = require('node:crypto');

const { times } = require('../data');
const { load } = require('../load');

const SECRET = 'a shared secret of a reasonable length';

const rsaKey = () => crypto.generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey;
const asPem = (key) => key.export({ type: 'pkcs1', format: 'pem' });

module.exports = {
  'jsonwebtoken-key': {
    title: 'jsonwebtoken: `verify` with a secret as a string',
    change: '`createSecretKey` once',
    report: 'https://github.com/auth0/node-jsonwebtoken/issues/966',
    setup() {
      const jwt = load('jsonwebtoken');
      const key = crypto.createSecretKey(Buffer.from(SECRET));
      const token = jwt.sign({ sub: 'ada' }, key);
      return {
        fault: () => jwt.verify(token, SECRET), // guilty
        fix: () => jwt.verify(token, key),
        ordinary: () => jwt.verify(token, key),
      };
    },
  },
  'bcryptjs': {
    title: 'bcryptjs: `compare`, in its asynchronous form',
    change: 'The native `bcrypt`',
    report: 'https://github.com/dcodeIO/bcrypt.js/issues/42',
    culprit: false,
    setup() {
      const [bcryptjs, bcrypt] = [load('bcryptjs'), load('bcrypt')];
      const hash = bcrypt.hashSync(SECRET, 10);
      return {
        fault: async () => await bcryptjs.compare(SECRET, hash), // guilty
        fix: () => bcrypt.compare(SECRET, hash),
      };
    },
  },
  'crypto-js': {
    title: 'crypto-js: `PBKDF2`',
    change: '`node:crypto`',
    report: 'https://github.com/gchq/CyberChef/issues/58',
    setup() {
      const CryptoJS = load('crypto-js');
      return {
        fault: () => CryptoJS.PBKDF2(SECRET, 'salt', { keySize: 8, iterations: 2000 }), // guilty
        fix: () => crypto.pbkdf2Sync(SECRET, 'salt', 2000, 32, 'sha256'),
      };
    },
  },
  'crypto-js/aes': {
    title: 'crypto-js: AES of 100 kB',
    change: '`node:crypto`',
    report: 'https://github.com/brix/crypto-js/issues/468',
    setup() {
      const CryptoJS = load('crypto-js');
      const [key, iv, text] = [Buffer.alloc(32, 1), Buffer.alloc(16, 2), 'text'.repeat(25_000)];
      const words = (bytes) => CryptoJS.enc.Hex.parse(bytes.toString('hex'));
      return {
        fault: () => CryptoJS.AES.encrypt(text, words(key), { iv: words(iv) }).toString(), // guilty
        fix() {
          const cipher = crypto.createCipheriv('aes-256-cbc', key, iv);
          return cipher.update(text, 'utf8', 'base64') + cipher.final('base64');
        },
      };
    },
  },
  'rsa-in-javascript': {
    title: 'node-forge: an RSA signature',
    change: '`node:crypto`',
    report: 'https://github.com/digitalbazaar/forge/issues/848',
    setup() {
      const forge = load('node-forge');
      const key = rsaKey();
      const forgeKey = forge.pki.privateKeyFromPem(asPem(key));
      return {
        fault: () => forgeKey.sign(forge.md.sha256.create().update(SECRET)), // guilty
        fix: () => crypto.sign('sha256', Buffer.from(SECRET), key),
      };
    },
  },
  'rsa-in-javascript/node-rsa': {
    title: 'node-rsa: making a key',
    change: '`node:crypto`',
    report: 'https://github.com/rzcoder/node-rsa/issues/74',
    setup() {
      const NodeRSA = load('node-rsa');
      return {
        fault: () => new NodeRSA({ b: 512 }), // guilty
        fix: () => crypto.generateKeyPairSync('rsa', { modulusLength: 512 }),
      };
    },
  },
  'zxcvbn-long-password': {
    title: 'zxcvbn: a password of 160 characters',
    change: 'Judge its first 64',
    report: 'https://github.com/dropbox/zxcvbn/issues/326',
    setup() {
      const zxcvbn = load('zxcvbn');
      const password = times(160, (index) => 'qzjxkvwmbyfg'[(index * index + (index >> 3)) % 12]).join('');
      return {
        fault: () => zxcvbn(password), // guilty
        fix: () => zxcvbn(password.slice(0, 64)),
      };
    },
  },
};
