// Every command that takes a process, on a bare server and on a production build of Next.js.
'use strict';

const path = require('node:path');

const { withServices } = require('../../frameworks/play');
const { Child } = require('../../support');
const { onBothCores } = require('../cores');
const { sideBySide, timeCommand, withScratch } = require('../timed');

const WATCH_S = 3;
const LOAD_LIMIT_S = 120;

async function timeCommands(pid, folder) {
  const commands = {
    '`dump`': ['dump', pid],
    '`doctor PID`': ['doctor', pid],
    '`threads`': ['threads', pid],
    '`heap`': ['heap', pid],
    [`Watching for ${WATCH_S} s, with \`--html\``]: [pid, '-d', WATCH_S, '--html', `${folder}.html`],
    '`record --requests`, as long': ['record', pid, '--requests', '-d', WATCH_S, '-o', folder],
    '`report` of that': ['report', folder],
    '`requests` of that': ['requests', folder],
  };
  const costs = {};
  for (const [title, args] of Object.entries(commands)) costs[title] = await timeCommand(args);
  return costs;
}

function timeService(name, scratch, version) {
  return withServices([name], { version }, async (target) => {
    const url = `http://127.0.0.1:${target.ready.services[name].port}/idle`;
    const wrk = ['wrk', '--threads', 1, '--connections', 8, '--duration', LOAD_LIMIT_S, url];
    const load = new Child(['setpriv', '--pdeathsig', 'KILL', ...wrk]);
    try {
      return await timeCommands(target.pid, path.join(scratch, name));
    } finally {
      await load.kill();
    }
  });
}

async function next({ version }) {
  const timeBoth = async (scratch) =>
    sideBySide(await timeService('http', scratch, version), await timeService('next', scratch, version));
  return {
    heading: 'A real build',
    note: 'Each serves 8 connections meanwhile. Memory is the peak RSS.',
    columns: ['Command', 'Bare `http`', 'Next.js'],
    rows: await onBothCores(() => withScratch(timeBoth)),
  };
}

module.exports = { sections: { next } };
