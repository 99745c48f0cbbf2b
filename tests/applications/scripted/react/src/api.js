import { useQuery } from "@tanstack/react-query";
import axios from "axios";

export const useApi = (path) =>
  useQuery({ queryKey: [path], queryFn: () => axios.get(`/api/${path}.json`, { timeout: 3000 }).then((got) => got.data) });
