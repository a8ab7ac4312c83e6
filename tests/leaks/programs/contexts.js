// A store of contexts by async id, from which none is deleted.
'use strict';

const { createHook } = require('node:async_hooks');
const { keepCalling } = require('../pace');

class Namespace {
  constructor() {
    this.active = null;
    this._contexts = new Map();
  }
}

const namespace = new Namespace();
createHook({ init: (asyncId) => namespace.active && namespace._contexts.set(asyncId, namespace.active) }).enable();

function serve(id) {
  namespace.active = { requestId: id, user: new Array(120).fill(id) };
  process.nextTick(() => {});
  namespace.active = null;
}

keepCalling(serve, 50);
