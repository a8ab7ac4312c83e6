// A linked queue whose consumer is slower than its producer.
'use strict';

const { keepCalling } = require('../pace');

class Job {
  constructor(id) {
    this.payload = new Array(24).fill(id);
    this.next = null;
  }
}

class Queue {
  #head = null;
  #tail = null;

  add(job) {
    if (this.#head) this.#tail.next = job;
    else this.#head = job;
    this.#tail = job;
  }

  take() {
    this.#head = this.#head?.next ?? null;
  }
}

const outbox = new Queue();

function submit(id) {
  outbox.add(new Job(id));
  if (id % 4 === 0) outbox.take();
}

keepCalling(submit, 400);
