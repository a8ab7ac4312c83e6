// Makes a production build of next-app/, once for each state of its source and its packages.
'use strict';

const { execFile } = require('node:child_process');
const { createHash } = require('node:crypto');
const fs = require('node:fs');
const { promisify } = require('node:util');

const { nodePath } = require('../support');

const source = `${__dirname}/next-app`;

/** Gives the application's folder. It lies beside the packages, which its build refers to. */
async function buildNextApp() {
  const files = fs.readdirSync(source, { recursive: true }).filter((name) => /\.\w+$/.test(name));
  const hash = createHash('sha256').update(fs.readFileSync(`${__dirname}/package-lock.json`));
  for (const name of files.sort()) hash.update(name).update(fs.readFileSync(`${source}/${name}`));
  const dir = `${fs.realpathSync(`${__dirname}/node_modules`)}/../.next-${hash.digest('hex').slice(0, 12)}`;
  if (fs.existsSync(`${dir}/built`)) return dir;

  fs.cpSync(source, dir, { recursive: true });
  const env = { ...process.env, NEXT_TELEMETRY_DISABLED: '1' };
  await promisify(execFile)(nodePath(), [require.resolve('next/dist/bin/next'), 'build'], { cwd: dir, env });
  fs.writeFileSync(`${dir}/built`, '');
  return dir;
}

if (require.main === module) buildNextApp();

module.exports = { buildNextApp };
