import Comments from "./comments.js";

export default async function Post({ params }) {
  const { id } = await params;
  const paragraphs = [...Array(10).keys()].map((n) => <p key={n}>Part {n} of served{id}x has a few words about herons.</p>);
  return <article><h1>Post {id}</h1>{paragraphs}<Comments id={id} /></article>;
}
