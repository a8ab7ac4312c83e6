// This driver lends no connection to its caller. What leaks is a cursor that waits for news.
'use strict';

const { MongoClient } = require('mongodb');

module.exports = async (url, maxPoolSize) => {
  const db = (await new MongoClient(url, { maxPoolSize }).connect()).db();
  const [orders, items, news] = ['orders', 'items', 'news'].map((name) => db.collection(name));
  return {
    async orderIds() {
      const found = await orders.find().toArray();
      return found.map(({ _id }) => _id);
    },
    async itemsOf(orderId) {
      const found = await items.find({ orderId }).toArray(); // repeats
      return found;
    },
    async itemsOfAll(ids) {
      const found = await items.find({ orderId: { $in: ids } }).toArray();
      return found;
    },
    // The test has the server hold back these two commands.
    async search(seconds) {
      if (!seconds) return orders.findOne({ _id: 1 });
      const found = await orders.aggregate([{ $match: { note: /x/ } }]).toArray(); // slow
      return found;
    },
    async report() {
      const found = await orders.estimatedDocumentCount(); // waits
      return found;
    },
    async reserve({ givesBack }) {
      const cursor = news.find({}, { tailable: true, awaitData: true, maxAwaitTimeMS: 60_000 });
      const first = await cursor.next(); // takes
      if (givesBack) await cursor.close();
      else cursor.next().catch(() => {});
      return first;
    },
  };
};
