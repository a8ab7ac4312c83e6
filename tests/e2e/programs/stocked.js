// Idle, with known numbers of objects, some garbage, and secrets in values and in keys.
// "go" writes a heap snapshot to the file that is its first argument. A second starts a worker that leaks.
'use strict';

const { randomBytes } = require('node:crypto');
const v8 = require('node:v8');
const { Worker } = require('node:worker_threads');

const { onGo } = require('../../support/program');

const [snapshotFile, workerScript] = process.argv.slice(2);
const COUNT = 5000;

// The secrets are valid identifiers, as property names are.
const secret = `s${randomBytes(6).toString('hex')}`;

class Account {
  #notes;

  constructor(id) {
    this.password = `${secret}${id}`;
    this.#notes = new Array(40).fill(id);
  }

  get noteCount() {
    return this.#notes.length;
  }
}
class Premium extends Account {}
class Discarded {
  constructor(id) {
    this.id = id;
  }
}
class Ticket {}
class Holding {}

const many = (make) => Array.from({ length: COUNT }, (_, id) => make(id));
const stock = {
  // V8 keeps so few keys as it keeps fields.
  byTenant: { [secret]: many((id) => new Account(id)) },
  byToken: Object.fromEntries(many((id) => [`${secret}_${id}`, new Premium(id)])),
  bySession: new Map(many((id) => [`${secret}-${id}`, { [secret]: Buffer.from(secret), region: id }])),
  bySymbol: { [Symbol(secret)]: new Array(300_000).fill(0) },
  callbacks: many(
    (id) =>
      function onReply() {
        return id;
      },
  ),
  tickets: new WeakMap(),
  registry: new FinalizationRegistry(() => {}),
};
for (const callback of stock.callbacks) {
  stock.tickets.set(callback, new Ticket());
  stock.registry.register(callback, new Holding());
}
// A deletion turns an instance into a table.
stock.ticket = Object.assign(new Ticket(), { spent: true, [secret]: new Array(600_000).fill(0) });
delete stock.ticket.spent;
globalThis[`${secret}Global`] = new Array(300_000).fill(0);

// Only weak references lead to these.
stock.weak = many((id) => new Discarded(id)).map((discarded) => {
  stock.tickets.set(discarded, new Discarded(0));
  stock.registry.register(discarded, 0);
  return new WeakRef(discarded);
});

const details = { secret, count: COUNT };
const serve = () => onGo(() => void (stock && v8.writeHeapSnapshot(snapshotFile)), details);
if (workerScript) new Worker(workerScript).once('message', serve);
else serve();
