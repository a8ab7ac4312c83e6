'use strict';

const { DataTypes, Sequelize, fn } = require('sequelize');

module.exports = (url, max) => {
  const sequelize = new Sequelize(url, { logging: false, pool: { max }, define: { timestamps: false } });
  const Order = sequelize.define('order', {});
  const Item = sequelize.define('item', { name: DataTypes.TEXT, order_id: DataTypes.INTEGER });
  return {
    async orderIds() {
      const orders = await Order.findAll({ raw: true });
      return orders.map(({ id }) => id);
    },
    async itemsOf(id) {
      const items = await Item.findAll({ where: { order_id: id } }); // repeats
      return items;
    },
    async itemsOfAll(ids) {
      const items = await Item.findAll({ where: { order_id: ids }, raw: true });
      return items;
    },
    async search(seconds) {
      const orders = await Order.findAll({ attributes: [fn('pg_sleep', seconds)], where: { id: 1 } }); // slow
      return orders;
    },
    async report() {
      const [rows] = await sequelize.query('SELECT pg_sleep(0.04), count(*) FROM orders'); // waits
      return rows;
    },
    async transfer() {
      await sequelize.transaction(async (transaction) => {
        await sequelize.query('SELECT pg_sleep(0.04)', { transaction });
        await Order.findByPk(1); // takes another
      });
    },
    async reserve({ givesBack }) {
      const transaction = await sequelize.transaction(); // takes
      const order = await Order.findByPk(0, { transaction }); // uses last
      if (givesBack) await transaction.rollback();
      return order;
    },
  };
};
