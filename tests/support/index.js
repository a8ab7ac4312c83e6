// The end-to-end harness. A test is usually:
//
//   const { report, measured } = await withTarget(script, { version: 22 }, observe);
//   const stall = stallDuring(report, measured.spans[0]);
//
// where the script ends in require('../support/program').stallOnGo(work).
'use strict';

module.exports = {
  ...require('./cgroup'),
  ...require('./child'),
  ...require('./loopscope'),
  ...require('./nodes'),
  ...require('./report'),
  ...require('./target'),
};
