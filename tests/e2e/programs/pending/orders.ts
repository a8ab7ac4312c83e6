// Compiled to generators, and bundled with its pool.
import { createPool } from 'generic-pool';

const pool = createPool({ create: async () => ({}), destroy: async () => {} }, { max: 1 });

async function findOrder(id: number): Promise<object> {
  const connection = await pool.acquire(id); // findOrder
  return connection;
}

setInterval(() => {}, 3_600_000);
for (let id = 0; id < 5; id++) findOrder(0);
setImmediate(() => console.log('ready'));
