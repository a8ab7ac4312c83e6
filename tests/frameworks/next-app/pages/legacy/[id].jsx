export async function getServerSideProps({ params }) {
  if (params.id === 'props') await globalThis.work.blockBetweenAwaits();
  return { props: params };
}

export default function Legacy({ id }) {
  return <p>{id === 'render' ? globalThis.work.block() : id}</p>;
}
