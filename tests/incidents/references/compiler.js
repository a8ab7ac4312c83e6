// Stalls in the TypeScript compiler. With "profile", V8's profiler says where the time went.
'use strict';

const fs = require('node:fs');
const { Session } = require('node:inspector');
const { promisify } = require('node:util');

const ts = require('typescript');

const { onGo, repeat, timed } = require('../../support/program');

const source = fs.readFileSync(require.resolve('express/lib/response.js'), 'utf8');

function compileModule() {
  return ts.transpileModule(source, { compilerOptions: { target: 'es5' } });
}

// A count, not a time: a slow machine would see too few rounds for the shares to settle.
const compileMany = () => timed(() => Array.from({ length: 40 }, () => void compileModule()));

async function profileCompiling() {
  const session = new Session();
  const post = promisify(session.post.bind(session));
  session.connect();
  await post('Profiler.enable');
  await post('Profiler.setSamplingInterval', { interval: 200 });
  await post('Profiler.start');
  await compileMany();
  return post('Profiler.stop');
}

repeat(compileModule, 300);
onGo(process.argv[2] === 'profile' ? profileCompiling : compileMany);
