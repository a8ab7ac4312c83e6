// `make accuracy ARGS='--arch ARCH'`: run.js runs itself in one guest of that machine.
'use strict';

const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const stages = require('../incidents/stages');
const { root, versions } = require('../support');
const { runScriptInGuest } = require('../support/guest');
const { make } = require('../support/make');

const LIMIT_MS = 24 * 3_600_000;
const TOOLS = 'bash chrt mount nsenter prlimit renice script sleep stat taskset true unshare'.split(' ');
const PACKAGES = ['dayjs', 'express', 'lodash', 'pino', 'typescript'];

const isInGuest = Boolean(process.env.LOOPSCOPE_IN_GUEST);

/** Why an incident cannot run here, if this is a guest. */
function whyNotInGuest({ name, stage }) {
  if (!isInGuest) return false;
  if ([stages.addon, stages.bundled].includes(stage)) return 'the guest has no compiler or bundler';
  return name === 'flushed-writes' && 'the guest has no disk';
}

/** Adds the folders of these npm packages, and of those that they need. */
function withDependencies(names, folders = new Set()) {
  for (const folder of names.map((name) => path.join(root, 'node_modules', name))) {
    if (folders.has(folder) || !fs.existsSync(folder)) continue;
    const { dependencies = {} } = JSON.parse(fs.readFileSync(path.join(folder, 'package.json'), 'utf8'));
    withDependencies(Object.keys(dependencies), folders.add(folder));
  }
  return folders;
}

/** Runs run.js with these arguments, in the guest that its options ask for. */
async function runEmulated({ arch, kernel, nodes }, args) {
  await make([`-j${os.availableParallelism()}`, 'guest-programs', `ARCH=${arch}`]);
  const withoutPerf = path.join(root, 'build', `static-${arch}`, 'without-perf');
  const folders = [...withDependencies(PACKAGES)];
  await runScriptInGuest(require.resolve('./run'), {
    arch,
    args,
    series: kernel,
    version: nodes[0],
    // An incident's neighbours run on the newest.
    otherVersions: [...nodes, versions.latest.at(-1)],
    tools: TOOLS,
    programs: { 'without-perf': withoutPerf },
    files: Object.fromEntries(folders.map((folder) => [folder, folder])),
    memory: '6G',
    hasOwnClock: true,
    echoes: true,
    limitMs: LIMIT_MS,
  }).catch((error) => {
    // The rest is the end of the console, which has been shown.
    console.error(error.message.split('\n')[0]);
    process.exitCode = 1;
  });
}

module.exports = { isInGuest, runEmulated, whyNotInGuest };
