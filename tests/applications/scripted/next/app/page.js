import Link from "next/link";

export default function Home() {
  return <ul>{[...Array(12).keys()].map((id) => <li key={id}><Link href={`/post/${id}`}>Post {id}</Link></li>)}</ul>;
}
