"use client";
import { useEffect, useState } from "react";

export default function Comments({ id }) {
  const [comments, setComments] = useState([]);
  useEffect(() => {
    fetch(`/api/comments/${id}`).then((got) => got.json()).then(setComments);
  }, [id]);
  return <section>{comments.map((text) => <p key={text}>{text}</p>)}</section>;
}
