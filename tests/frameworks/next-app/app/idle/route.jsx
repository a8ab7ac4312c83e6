export async function GET() {
  return new Response(await globalThis.work.idle());
}
