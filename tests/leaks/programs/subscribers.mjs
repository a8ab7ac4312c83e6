// A store, in a module's own scope, from which nobody unsubscribes.

import { keepCalling } from '../pace.js';

class Store {
  #subscribers = new Set();

  subscribe(listener) {
    this.#subscribers.add(listener);
  }
}

const store = new Store();

function mount(id) {
  const props = new Array(110).fill(id);
  store.subscribe(function rerender() {
    return props;
  });
}

keepCalling(mount, 60);
