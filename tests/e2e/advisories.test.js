// Costs that never make a stall, and are still named.
'use strict';

const { testIncidents } = require('../incidents/suite');
const { advisories } = require('../incidents/table');

testIncidents(advisories);
