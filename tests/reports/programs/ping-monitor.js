// A monitor that checks a peer with a slow command.
'use strict';

const { spawnSync } = require('node:child_process');
const drive = require('../drive');

function probe() {
  const result = spawnSync('sh', ['-c', 'sleep 0.2; echo pong'], { encoding: 'utf8', timeout: 5000 }); // guilty
  return result.stdout.includes('pong');
}

drive(probe);
