import Link from "next/link";

export const metadata = { title: "Blog" };

export default function Layout({ children }) {
  return <html lang="en"><body><nav><Link href="/">Blog</Link></nav><main>{children}</main></body></html>;
}
