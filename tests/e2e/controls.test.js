// Programs that tempt a wrong answer.
'use strict';

const { testIncidents } = require('../incidents/suite');
const { controls } = require('../incidents/table');

testIncidents(controls, { majorsEach: 2 });
