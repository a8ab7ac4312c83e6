// Runs some of services/ in one process. Usage: target.js NAME...
// "go" is answered with the blocks so far: { blocks: [{ startMs, durationMs }] }.
'use strict';

const { onGo } = require('../support/program');
const { blocks } = require('./shared');

async function main() {
  const services = {};
  for (const name of process.argv.slice(2)) services[name] = await require(`./services/${name}`).start();
  onGo(() => ({ blocks: blocks.splice(0) }), { services });
}

main();
