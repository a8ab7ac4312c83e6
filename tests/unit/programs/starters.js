// Blocks in a package that works for the application, with no promise that leads there. Each case
// prints its name, and then the function and line that began the work, if that can be known.
'use strict';

const fs = require('node:fs');
const vm = require('node:vm');

const lines = fs.readFileSync(__filename, 'utf8').split('\n');

/** Loads a function's source as if it lay in node_modules. */
function asPackage(factory, ...imports) {
  const filename = `/node_modules/${factory.name}/index.js`;
  return vm.compileFunction(`return ${factory}`, [], { filename })()(...imports);
}

function driver({ EventEmitter }, { Transform }, { readSync, writeSync }) {
  function work(expected) {
    writeSync(1, `${expected}\n`);
    if (readSync(0, Buffer.alloc(1)) === 0) process.exit();
  }

  class Client extends EventEmitter {
    constructor(hook) {
      super();
      this.log = hook;
      this.waiting = [];
    }

    query(expected, callback) {
      this.waiting.push({ expected, callback });
      setTimeout(() => this.onReply(), 1);
    }

    onReply() {
      this.active = this.waiting.shift();
      if (this.active.expected) work(this.active.expected);
      this.active.callback();
      this.active = undefined;
    }

    async ask(expected) {
      await new Promise((resolve) => this.query(expected, (error, rows) => resolve(rows)));
    }

    heartbeat(expected) {
      setTimeout(() => this.beat(expected), 1);
    }

    beat(expected) {
      work(expected);
    }
  }

  const limited = (expected) =>
    new Promise((resolve) => {
      (async (finish) => {
        await null;
        finish(work(expected));
      })(resolve);
    });
  const lineSplitter = (expected) =>
    new Transform({ transform: (chunk, encoding, done) => done(work(expected), chunk) });
  const batch = (expected) => {
    const pair = [];
    const flush = (first, second) => first(second(work(expected)));
    return () => new Promise((resolve) => pair.push(resolve) === 2 && setTimeout(flush, 1, ...pair));
  };
  const shared = (expected) => {
    const result = limited(expected);
    result.catch(() => {});
    return result;
  };
  const lazyQuery = (expected) => ({ then: (resolve) => resolve(work(expected)) });

  return { Client, batch, lazyQuery, limited, lineSplitter, shared };
}

const { PassThrough, Readable } = require('node:stream');
const { Client, batch, lazyQuery, limited, lineSplitter, shared } = asPackage(driver, require('node:events'), require('node:stream'), fs);

const marked = (name) => `${name}:${lines.findIndex((line) => line.endsWith(`// ${name}`)) + 1}`;
const began = (name) => `${name} began ${marked(name)}`;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const newClient = () => new Client(() => {}).on('error', () => {}).on('end', () => {});

const cases = {
  async awaitsDriver() {
    await newClient().ask(began('awaitsDriver')); // awaitsDriver
  },
  async aheadOfOthers() {
    const client = newClient();
    const other = async () => {
      await null;
      await client.ask();
    };
    const later = other();
    await client.ask(began('aheadOfOthers')); // aheadOfOthers
    await later;
  },
  passesCallback(done) {
    newClient().query(began('passesCallback'), () => done()); // passesCallback
  },
  usesThen(done) {
    newClient().ask(began('usesThen')).then(() => done()); // usesThen
  },
  async awaitsQueue() {
    await limited(began('awaitsQueue')); // awaitsQueue
  },
  async sharesPromise() {
    await shared(began('sharesPromise')); // sharesPromise
  },
  listens(done) {
    Readable.from(['a']).pipe(lineSplitter(began('listens'))).once('data', () => done()); // listens
  },
  listensDownstream(done) {
    const sink = new PassThrough().on('data', () => done()); // listensDownstream
    Readable.from(['a']).pipe(lineSplitter(began('listensDownstream'))).pipe(sink);
  },
  async awaitsThenable() {
    await lazyQuery(`awaitsThenable awaits ${marked('awaitsThenable')}`); // awaitsThenable
  },
  // Its hook, its listeners and the timers beside its own are all the application's.
  async packagesOwnTimer() {
    newClient().heartbeat('packagesOwnTimer');
    await sleep(1);
    await sleep(5);
  },
  async twoInOneBatch() {
    const load = batch('twoInOneBatch');
    const other = (async () => {
      await load();
    })();
    await load();
    await other;
  },
};

function runFrom([first, ...rest]) {
  if (!first) return;
  const done = () => setTimeout(runFrom, 1, rest);
  first(done)?.then(done);
}

runFrom(Object.values(cases));
