// Stalls below a chain of small calls, and says in its ready line how V8 itself sees that chain.
'use strict';

const { calibrate, stallOnGo } = require('../../support/program');

let expectedStack;

function captureStack() {
  Error.prepareStackTrace = (_, sites) => sites;
  expectedStack = new Error().stack.slice(1, 5).map((site) => ({
    functionName: site.getFunctionName(),
    url: site.getFileName(),
    lineNumber: site.getLineNumber(),
    columnNumber: site.getColumnNumber(),
  }));
  Error.prepareStackTrace = undefined;
}

function compound(amount) {
  if (amount < 0) captureStack();
  for (let day = 0; day < 365; day++) amount = Math.sqrt(amount * amount + day); // guilty
  return amount;
}

function interest(amount) {
  return compound(amount) - amount;
}

class Ledger {
  balance = 0.5;

  post(amount) {
    this.balance += interest(amount);
  }
}

function settle(ledger, first, count) {
  for (let account = 0; account < count; account++) {
    ledger.post(first + account);
  }
}

function settleAll(batches) {
  const ledger = new Ledger();
  for (let batch = 0; batch < batches; batch++) settle(ledger, 0.5, 100);
}

settle(new Ledger(), -0.5, 1);
// Twice, so that the size fits the tier that the code ends up in.
calibrate(settleAll);
const batches = calibrate(settleAll, 200);
stallOnGo(() => settleAll(batches), { expectedStack });
