// MongoDB, Redis and cloud clients.
'use strict';

const { orders, times } = require('../data');
const { load } = require('../load');

const MONGOOSE = 'https://github.com/Automattic/mongoose/issues';

/** A model of orders, over a collection that holds `count` of them. */
async function openOrders(collection, count) {
  const mongoose = load('mongoose');
  const connection = await mongoose.createConnection('mongodb://127.0.0.1/shop', { autoCreate: false, autoIndex: false }).asPromise();
  const schema = new mongoose.Schema({
    id: Number,
    status: String,
    customer: { name: String, email: String },
    lines: [{ sku: String, quantity: Number, price: Number }],
  });
  const Order = connection.model('Order', schema, collection);
  await Order.collection.insertMany(orders(count));
  return { Order, close: () => connection.close() };
}

async function openRedis(options) {
  const Redis = load('ioredis');
  const redis = new Redis({ host: '127.0.0.1', protocol: 2, lazyConnect: true, enableReadyCheck: false, ...options });
  await redis.connect();
  return redis;
}

const keys = times(10_000, (index) => `session:${index}`);

module.exports = {
  'mongoose-hydration': {
    title: 'Mongoose: `find` of 1,000 documents',
    change: '`lean()`',
    report: `${MONGOOSE}/950`,
    server: 'mongodb',
    async setup() {
      const { Order, close } = await openOrders('read', 1000);
      return {
        fault: async () => await Order.find(), // guilty
        fix: () => Order.find().lean(),
        close,
      };
    },
  },
  'mongoose-hydration/json': {
    title: 'Mongoose: 500 documents turned into JSON',
    change: '`lean()`',
    report: 'https://github.com/Automattic/mongoose/pull/14543',
    server: 'mongodb',
    async setup() {
      const { Order, close } = await openOrders('sent', 500);
      const [documents, objects] = [await Order.find(), await Order.find().lean()];
      return {
        fault: () => JSON.stringify(documents), // guilty
        fix: () => JSON.stringify(objects),
        close,
      };
    },
  },
  'mongoose-insert-many': {
    title: 'Mongoose: `insertMany` of 500 documents',
    change: '`lean: true`',
    report: `${MONGOOSE}/8234`,
    culprit: false, // Its hooks pass callbacks, so no promise leads to the application.
    server: 'mongodb',
    async setup() {
      const { Order, close } = await openOrders('imported', 1);
      return {
        fault: async () => await Order.insertMany(orders(500)), // guilty
        fix: () => Order.insertMany(orders(500), { lean: true }),
        close,
      };
    },
  },
  'mongoose-save': {
    title: 'Mongoose: `save` of a document with 5,000 subdocuments',
    change: '`updateOne`',
    report: `${MONGOOSE}/8172`,
    culprit: false, // Its hooks pass callbacks, so no promise leads to the application.
    server: 'mongodb',
    async setup() {
      const { Order, close } = await openOrders('saved', 1);
      const order = await Order.findOne();
      order.init({ lines: times(5000, (index) => ({ sku: `SKU-${index}`, quantity: 1, price: 2 })) });
      return {
        fault: async () => await order.set('id', order.id + 1).save(), // guilty
        fix: () => Order.updateOne({ _id: order._id }, { $inc: { id: 1 } }),
        close,
      };
    },
  },
  'mongodb-deserialize': {
    title: 'MongoDB driver: 20,000 whole documents, for one field',
    change: '`projection`',
    report: 'https://github.com/mongodb/js-bson/issues/184',
    server: 'mongodb',
    async setup() {
      const { Order, close } = await openOrders('scanned', 20_000);
      return {
        fault: async () => await Order.collection.find().toArray(), // guilty
        fix: () => Order.collection.find({}, { projection: { status: 1 } }).toArray(),
        close,
      };
    },
  },
  'ioredis-error-stacks': {
    title: 'ioredis: `showFriendlyErrorStack`',
    change: 'Turn it off',
    report: 'https://github.com/redis/ioredis/issues/1958',
    server: 'redis',
    async setup() {
      const [friendly, plain] = [await openRedis({ showFriendlyErrorStack: true }), await openRedis()];
      return {
        fault: () => keys.reduce((pipeline, key) => pipeline.get(key), friendly.pipeline()).exec(), // guilty
        fix: () => keys.reduce((pipeline, key) => pipeline.get(key), plain.pipeline()).exec(),
        close: () => [friendly, plain].forEach((redis) => redis.disconnect()),
      };
    },
  },
  'ioredis-commands': {
    title: 'ioredis: 10,000 commands, each written by itself',
    change: '`pipeline()`',
    report: 'https://github.com/redis/ioredis/issues/505',
    server: 'redis',
    async setup() {
      const redis = await openRedis();
      return {
        fault: () => Promise.all(keys.map((key) => redis.get(key))), // guilty
        fix: () => redis.pipeline(keys.map((key) => ['get', key])).exec(),
        close: () => redis.disconnect(),
      };
    },
  },
  'aws-client-per-call': {
    title: 'AWS SDK: a client for each call',
    change: 'Keep one client',
    report: 'https://github.com/aws/aws-sdk-js-v3/issues/6630',
    cpuMs: 300, // The constructor has a small share.
    minNode: 20,
    setup() {
      const { SNSClient, PublishCommand } = load('@aws-sdk/client-sns');
      // Answers in place of the network, so that nothing is sent and no credentials are looked up.
      const options = {
        region: 'eu-west-1',
        endpoint: 'http://127.0.0.1',
        credentials: { accessKeyId: 'test', secretAccessKey: 'test' },
        requestHandler: { handle: async () => ({ response: { statusCode: 200, headers: {}, body: new Uint8Array() } }) },
      };
      const publish = () => new PublishCommand({ TopicArn: 'orders', Message: 'paid' });
      const client = new SNSClient(options);
      return {
        fault: async () => await new SNSClient({ ...options }).send(publish()), // guilty
        fix: () => client.send(publish()),
        ordinary: () => client.send(publish()),
      };
    },
  },
};
