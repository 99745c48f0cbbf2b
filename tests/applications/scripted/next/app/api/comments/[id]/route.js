export async function GET(_, { params }) {
  const { id } = await params;
  return Response.json([`I saw mark${id}x by the pond last spring.`, "Mine stood on one leg all day."]);
}
