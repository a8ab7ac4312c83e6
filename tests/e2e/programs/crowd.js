// A primary with as many idle children as the argument says. "go" kills the first of them.
'use strict';

const { fork } = require('node:child_process');
const { once } = require('node:events');

const { onGo } = require('../../support/program');

async function lead() {
  const children = Array.from({ length: Number(process.argv[2]) }, () => fork(__filename));
  await Promise.all(children.map((child) => once(child, 'message')));
  const killFirst = async () => {
    children[0].kill('SIGKILL');
    await once(children[0], 'exit');
  };
  onGo(killFirst, { children: children.map(({ pid }) => pid) });
}

if (process.send) {
  process.on('disconnect', () => process.exit());
  process.send('up');
} else {
  lead();
}
