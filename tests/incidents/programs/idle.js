// Sleeps.
'use strict';

const { onGo } = require('../../support/program');

onGo(() => new Promise((resolve) => setTimeout(resolve, 500)));
