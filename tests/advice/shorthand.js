// A scenario that is written as its title, its change and its set-up.
'use strict';

module.exports = { scenario: (title, change, setup, more) => ({ title, change, setup, ...more }) };
