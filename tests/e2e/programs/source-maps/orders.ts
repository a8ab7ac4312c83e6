// The types and blank lines keep these line numbers apart from those of any output.
import { checksum } from 'tiny-checksum';

interface Order {
  quantity: number;
  price: number;
}

export function priceOrders(order: Order, rounds: number): number {
  let total = 0;

  for (let i = 0; i < rounds; i++) total += Math.sqrt(i * order.price) % order.quantity; // guilty
  return total;
}

export const signOrders = (rounds: number): number => {
  return checksum(rounds) + 1; // calls the package
};
