'use strict';

const { DataSource, EntitySchema, In } = require('typeorm');

const id = { type: Number, primary: true };
const Order = new EntitySchema({ name: 'orders', columns: { id } });
const Item = new EntitySchema({ name: 'items', columns: { id, name: { type: String }, order_id: { type: Number } } });

module.exports = async (url, poolSize) => {
  const source = await new DataSource({ type: 'mariadb', url, poolSize, entities: [Order, Item] }).initialize();
  const [orders, items] = [Order, Item].map((entity) => source.getRepository(entity));
  return {
    async orderIds() {
      const found = await orders.find();
      return found.map((order) => order.id);
    },
    async itemsOf(orderId) {
      const found = await items.findBy({ order_id: orderId }); // repeats
      return found;
    },
    async itemsOfAll(ids) {
      const found = await items.findBy({ order_id: In(ids) });
      return found;
    },
    async search(seconds) {
      const query = orders.createQueryBuilder().where('id = 1 AND SLEEP(:seconds) = 0', { seconds });
      const found = await query.getMany(); // slow
      return found;
    },
    async report() {
      const rows = await source.query('SELECT SLEEP(0.04), count(*) FROM orders'); // waits
      return rows;
    },
    async transfer() {
      await source.transaction(async (manager) => {
        await manager.query('SELECT SLEEP(0.04)');
        await orders.findBy({ id: 1 }); // takes another
      });
    },
    async reserve({ givesBack }) {
      const runner = source.createQueryRunner();
      await runner.connect(); // takes
      const found = await runner.manager.findBy(Order, { id: 0 }); // uses last
      if (givesBack) await runner.release();
      return found;
    },
  };
};
