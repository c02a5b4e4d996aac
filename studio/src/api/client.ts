import { MutationCache, QueryClient } from "@tanstack/react-query";
import createFetchClient from "openapi-fetch";
import createClient from "openapi-react-query";
import { createContext, useContext } from "react";
import type { components, paths } from "./schema";

export type Shape<Name extends keyof components["schemas"]> = components["schemas"][Name];

const KEY = "nova.key.1";
export const key = () => localStorage.getItem(KEY);

export const http = createFetchClient<paths>();
http.use({
  onRequest: ({ request }) => request.headers.set("Authorization", `Bearer ${key()}`),
  onResponse({ response, schemaPath }) {
    if (response.status === 401 && schemaPath !== "/api/sessions") dispatchEvent(new Event("locked"));
  },
});
export const api = createClient(http);

export const queries: QueryClient = new QueryClient({
  // The server is on this machine, so whether the browser is online says nothing.
  defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
  mutationCache: new MutationCache({
    onSuccess: (_data, _given, _context, mutation) => void (mutation.meta?.quiet || queries.invalidateQueries()),
  }),
});

export function messageOf(error: unknown): string {
  return (error as Shape<"Problem">).error?.message ?? "The server does not answer. Start it again with: nova studio";
}

/** Trades the code in a one-time link for a key. Returns why that failed, if it did. */
export async function enter(): Promise<string> {
  const code = /^#\/enter\/(.+)/.exec(location.hash)?.[1];
  if (!code) return "";
  history.replaceState(null, "", "/#/");
  const { data, error } = await http
    .POST("/api/sessions", { body: { code } })
    .catch((error) => ({ data: null, error }));
  if (data) localStorage.setItem(KEY, data.key);
  return error ? messageOf(error) : "";
}

export const Project = createContext("");
export const useProject = () => useContext(Project);
export const inProject = <T extends object>(project: string, query?: T) => ({
  params: { query: { project, ...(query as T) } },
});
export const ofRun = (run_id: string) => ({ params: { path: { run_id } } });
