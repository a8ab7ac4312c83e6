// A BullMQ worker that runs several jobs at once, on a real Redis.
'use strict';

const { block, blockBetweenAwaits, idle } = require('../shared');

const QUEUE = 'password-reset';

async function start() {
  const { Worker } = require('bullmq');
  const connection = { path: process.env.REDIS_SOCKET };
  const work = { idle, render: () => block(), sendResetEmail: blockBetweenAwaits };
  await new Worker(QUEUE, (job) => work[job.name](), { connection, concurrency: 8 }).waitUntilReady();
  return connection;
}

async function connect(connection) {
  const { Queue, QueueEvents } = require('bullmq');
  const queue = new Queue(QUEUE, { connection });
  const events = new QueueEvents(QUEUE, { connection, lastEventId: '0' });
  await events.waitUntilReady();
  return {
    call: async (name) => (await queue.add(name, {})).waitUntilFinished(events),
    close: () => Promise.all([queue.close(), events.close()]),
  };
}

const cases = ['render', 'sendResetEmail'].map((name) => [name, `bullmq ${QUEUE}:${name}`]);

module.exports = { cases, connect, idle: 'idle', start };
