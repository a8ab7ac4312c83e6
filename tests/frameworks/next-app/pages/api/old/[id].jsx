export default async function handler(_request, response) {
  response.send(await globalThis.work.blockBetweenAwaits());
}
