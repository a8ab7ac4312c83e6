// Says what it was started with, echoes its input, and tells of the signals that it is sent.
'use strict';

const fs = require('node:fs');

const links = fs.readdirSync('/proc/self/fd').map((fd) => `/proc/self/fd/${fd}`);
const facts = {
  pid: process.pid,
  variables: Object.keys(process.env).sort(),
  account: ['HOME', 'USER', 'LOGNAME'].map((name) => process.env[name]),
  status: fs.readFileSync('/proc/self/status', 'utf8'),
  limits: fs.readFileSync('/proc/self/limits', 'utf8'),
  descriptors: links.filter(fs.existsSync).map((link) => fs.readlinkSync(link)),
};

process.on('SIGINT', () => console.log('got SIGINT'));
process.stdin.on('data', (text) => console.log(`echo ${text}`.trim()));
console.log(`ready ${JSON.stringify(facts)}`);
