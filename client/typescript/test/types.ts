// Compiled, not run: the published types fit the official SDK's and the platform's.

import type { AuthProvider, FetchLike } from "@modelcontextprotocol/client";
import { authenticatedFetch, authProvider, token } from "bearerd";

export const provider: AuthProvider = authProvider(new URL("https://mcp.example.com"));
export const fetches: [FetchLike, typeof fetch] = [authenticatedFetch(), authenticatedFetch()];
export const text: string = await token("ls");
