// The packages that scenarios run. SCENARIO_PACKAGES names another folder, with other versions.
'use strict';

const { createRequire } = require('node:module');
const path = require('node:path');

const folder = path.resolve(process.env.SCENARIO_PACKAGES ?? path.join(__dirname, '..', 'packages'));

module.exports = { load: createRequire(path.join(folder, 'package.json')) };
