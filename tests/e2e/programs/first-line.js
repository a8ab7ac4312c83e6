// Blocks in its first statement, and has nothing more to do. Arguments: milliseconds, exit status.
warmCaches(Number(process.argv[2]));
if (process.argv[3]) process.exit(Number(process.argv[3]));

function warmCaches(ms) {
  const end = Date.now() + ms;
  let seed = 1;
  while (Date.now() < end) for (let i = 0; i < 50_000; i++) seed = (seed * 48271) % 2147483647; // guilty
  return seed;
}
