export async function POST() {
  return new Response(await globalThis.work.blockBetweenAwaits());
}
