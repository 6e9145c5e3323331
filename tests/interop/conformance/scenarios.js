// Every client scenario of the official suite, and what is expected of bearerd in it.

/** The host gets its answers. */
export const SERVED = [
  "initialize",
  "tools_call",
  "elicitation-sep1034-client-defaults",
  "sse-retry",
  "request-metadata",
  "sep-2322-client-request-state",
  "http-standard-headers",
  "http-custom-headers",
  "http-invalid-tool-headers",
  "json-schema-ref-no-deref",
  "json-schema-2020-12-preservation",
  "auth/metadata-default",
  "auth/metadata-var1",
  "auth/metadata-var2",
  "auth/metadata-var3",
  "auth/basic-cimd",
  "auth/scope-from-www-authenticate",
  "auth/scope-from-scopes-supported",
  "auth/scope-omitted-when-undefined",
  "auth/scope-step-up",
  "auth/token-endpoint-auth-basic",
  "auth/token-endpoint-auth-post",
  "auth/token-endpoint-auth-none",
  "auth/pre-registration",
  "auth/2025-03-26-oauth-metadata-backcompat",
  "auth/2025-03-26-oauth-endpoint-fallback",
  "auth/offline-access-scope",
  "auth/offline-access-not-supported",
  "auth/authorization-server-migration",
  "auth/iss-supported",
  "auth/iss-not-advertised",
  "auth/client-credentials-jwt",
  "auth/client-credentials-basic",
];

const ANOTHER_ISSUER = /does not come from the authorization server/;

/** The host gets an error, with this cause. The suite alone would accept any failure here. */
export const REFUSED = {
  "auth/scope-retry-limit": /a scope that it did not grant/,
  "auth/resource-mismatch": /another resource/,
  "auth/iss-supported-missing": ANOTHER_ISSUER,
  "auth/iss-wrong-issuer": ANOTHER_ISSUER,
  "auth/iss-unexpected": ANOTHER_ISSUER,
  "auth/iss-normalized": ANOTHER_ISSUER,
  "auth/metadata-issuer-mismatch": /that of another issuer/,
};

/** Also run with a host that opens with `initialize`, against a server of 2026-07-28. */
export const TRANSLATED = [
  "tools_call",
  "auth/scope-step-up",
  "auth/authorization-server-migration",
];

const DPOP = "bearerd shares bearer tokens, and a DPoP token needs a new proof for each request";
const SKILLS = "it tests how a host loads skills, which a bridge only passes along";

/** Not run, and why. */
export const LEFT_OUT = {
  "auth/dpop": DPOP,
  "auth/dpop-nonce": DPOP,
  "auth/enterprise-managed-authorization": "bearerd has no token exchange with a company's IdP",
  "auth/wif-jwt-bearer": "bearerd has no grant for a workload's identity token",
  "sep-2640-client-no-prefetch": SKILLS,
  "sep-2640-client-verify-digest": SKILLS,
  "sep-2640-client-verify-size": SKILLS,
  "sep-2640-client-verify-frontmatter": SKILLS,
};
