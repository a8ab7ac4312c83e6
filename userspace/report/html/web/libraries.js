// The libraries come first in the page's script, and leave these globals.
'use strict';

/** @type {{ uPlot: typeof import('uplot'), d3: any, flamegraph: () => any }} */
const { uPlot, d3, flamegraph } = /** @type {any} */ (globalThis);

module.exports = { uPlot, d3, flamegraph };
