// The ways in which one function can wait for another. Each shape takes `work`, and calls it once.
'use strict';

/** The async frames of a stack trace taken here, each as "LINE:COLUMN" or "Promise.all". */
function asyncCallers() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (error, sites) => sites;
  const sites = new Error().stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return sites
    .filter((site) => site.isAsync())
    .map((site) => (site.getFileName() ? `${site.getLineNumber()}:${site.getColumnNumber()}` : `Promise.${site.getFunctionName()}`));
}

const nextTurn = () => new Promise((resolve) => setTimeout(resolve, 1));
const never = new Promise(() => {});
const ignore = () => {};

async function leaf(work) {
  await nextTurn();
  work();
}

async function middle(work) {
  const result = await leaf(work);
  return [result];
}

async function handOn(work) {
  await nextTurn();
  return leaf(work);
}

async function beforeFirstAwait(work) {
  work();
  await nextTurn();
}

async function resumedCaller(work) {
  await nextTurn();
  await beforeFirstAwait(work);
}

async function recover(work) {
  try {
    await nextTurn().then(() => Promise.reject(new Error('expected')));
  } catch {
    work();
  }
}

async function* produce(work) {
  yield 1;
  await leaf(work);
  yield 2;
}

async function* compute(work) {
  await nextTurn();
  yield work();
}

async function recurse(work, depth) {
  await (depth ? recurse(work, depth - 1) : leaf(work));
}

class Repository {
  async #query(work) {
    await leaf(work);
  }

  async find(work) {
    await this.#query(work);
  }
}

class Subpromise extends Promise {}

const shapes = {
  async nested(work) {
    await middle(work);
  },
  async secondAwait(work) {
    await nextTurn();
    for (const step of [ignore, work]) await middle(step);
  },
  async all(work) {
    await Promise.all([nextTurn(), middle(work)]);
  },
  async allSettled(work) {
    await Promise.allSettled([middle(work), nextTurn()]);
  },
  async any(work) {
    await Promise.any([new Promise(ignore), middle(work)]);
  },
  async race(work) {
    await Promise.race([middle(work), never]);
  },
  async chained(work) {
    await middle(work).then(ignore).catch(ignore).finally(ignore);
  },
  async inThen(work) {
    await nextTurn().then(work).then(ignore);
  },
  async returned(work) {
    await handOn(work);
  },
  async wrapped(work) {
    await new Promise((resolve, reject) => middle(work).then(resolve, reject));
  },
  async notYetSuspended(work) {
    await resumedCaller(work);
  },
  async rejection(work) {
    await recover(work);
  },
  async throughGenerator(work) {
    for await (const item of produce(work)) ignore(item);
  },
  async inGenerator(work) {
    for await (const item of compute(work)) ignore(item);
  },
  async methods(work) {
    await new Repository().find(work);
  },
  async subclass(work) {
    await Subpromise.resolve(middle(work)).then(ignore);
  },
  async deep(work) {
    await recurse(work, 30);
  },
  async sharedByTwo(work) {
    const shared = middle(work);
    shared.then(ignore);
    await shared;
  },
  async notAwaited(work) {
    await new Promise((resolve) => leaf(() => resolve(work())));
  },
  async inTimer(work) {
    await new Promise((resolve) => setTimeout(() => resolve(work()), 1));
  },
};

// The stack traces of Node 18.0 end at Promise.allSettled, so there is nothing to compare with.
if (process.versions.v8.startsWith('10.1.')) delete shapes.allSettled;

const helpers = [leaf, middle, handOn, beforeFirstAwait, resumedCaller, recover, produce, compute, recurse];

module.exports = { asyncCallers, functions: [...helpers, Repository.prototype.find, ...Object.values(shapes)], shapes };
