// What the Express services answer with: a page of twenty orders.
'use strict';

const PAGE_SIZE = 20;
const orders = Array.from({ length: 200 }, (_, id) => ({
  id,
  customer: `customer-${id % 17}`,
  items: [{ sku: `sku-${id}`, quantity: 1 + (id % 3), price: 4.5 + id }],
}));

const withTotal = (order) => ({
  ...order,
  total: order.items.reduce((sum, item) => sum + item.quantity * item.price, 0),
});

function pageOf(request) {
  const first = Number(request.query.page) * PAGE_SIZE;
  return { orders: orders.slice(first, first + PAGE_SIZE).map(withTotal) };
}

module.exports = { pageOf };
