// Each cause, with its culprit and evidence.
'use strict';

const { testIncidents } = require('../incidents/suite');
const { causes } = require('../incidents/table');

testIncidents(causes);
