function Table() {
  return <p>{globalThis.work.block()}</p>;
}

export default async function Post({ params }) {
  const { slug } = await params;
  return slug === 'table' ? <Table /> : <p>{await globalThis.work.blockBetweenAwaits()}</p>;
}
