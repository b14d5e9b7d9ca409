// Usage: oidc-provider.mjs PORT
//
// The benchmark's peer for refresh and registration, with its store in memory and at its fastest:
// it signs no ID token and issues no registration token. GET /seed gives a new grant's refresh token.
import { createServer } from "node:http";

import Provider from "oidc-provider";

const port = process.argv[2];

// The stock store walks all of a grant's tokens at each save, so it slows as a run goes on.
function adapter() {
  const rows = new Map();
  return {
    upsert: async (id, payload) => void rows.set(id, payload),
    find: async (id) => rows.get(id),
    consume: async (id) => void (rows.get(id).consumed = Math.floor(Date.now() / 1000)),
    destroy: async (id) => void rows.delete(id),
  };
}

const provider = new Provider(`http://127.0.0.1:${port}`, {
  adapter,
  clients: [
    {
      client_id: "bench",
      token_endpoint_auth_method: "none",
      grant_types: ["authorization_code", "refresh_token"],
      redirect_uris: ["https://app.example/cb"],
    },
  ],
  features: { registration: { enabled: true, issueRegistrationAccessToken: false }, devInteractions: { enabled: false } },
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  rotateRefreshToken: true,
  ttl: { AccessToken: 3600, Grant: 86400, RefreshToken: 86400 },
});

async function seed() {
  const [accountId, scope] = ["owner", "offline_access"];
  const grant = new provider.Grant({ accountId, clientId: "bench" });
  grant.addOIDCScope(scope);
  const [client, grantId] = [await provider.Client.find("bench"), await grant.save()];
  return new provider.RefreshToken({ accountId, client, grantId, scope, gty: "authorization_code" }).save();
}

const serve = provider.callback();
createServer(async (request, response) => (request.url === "/seed" ? response.end(await seed()) : serve(request, response))).listen(port, "127.0.0.1");
