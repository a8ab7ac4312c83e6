// The cdp engine, given only a port, with no capability.
'use strict';

const PORT = 9229;

module.exports = {
  aim: () => ['--port', PORT],
  wrapper: ['setpriv', '--bounding-set=-all', '--inh-caps=-all'],
  targetFlags: [`--inspect=127.0.0.1:${PORT}`],
  ownNetwork: true,
  toleranceMs: 5,
  passPercent: { cause: 90, function: 85, timing: 90 },
  blindSpots: [],
};
