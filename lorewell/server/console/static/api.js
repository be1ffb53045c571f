// Calls to the server. Ids and text travel in bodies, and the key is kept for this tab alone.

const KEY = "lorewell.key";
const RETRIES = 2;

/** What the key may do, and which shards this server holds. `connect` fills it in. */
export const access = { rights: null, holdings: null, allowed: new Set() };

export const may = (operation) => access.allowed.has(operation);
const currentKey = () => sessionStorage.getItem(KEY);
export const hasKey = () => currentKey() !== null;
export const useKey = (key) => sessionStorage.setItem(KEY, key);
export const dropKey = () => sessionStorage.removeItem(KEY);

export async function connect() {
  const [directory, allowed] = await Promise.all([get("../v1/directory"), get("api/allowed")]);
  Object.assign(access, directory, { allowed: new Set(allowed) });
}

/** The addresses of the servers that hold the other shards. */
export function otherServers() {
  const { held, shard_map } = access.holdings;
  const others = Object.entries(shard_map.placements).filter(([shard]) => !held.includes(+shard));
  return [...new Set(others.map(([, placement]) => placement.owner))];
}

export const get = async (path) => (await send(path)).json();
export const v1 = async (name, body) => (await post(`../v1/${name}`, body)).json();
export const own = async (name, body) => (await post(`api/${name}`, body)).json();
export const stream = async (name, body) => (await post(`../v1/${name}`, body)).blob();

/** Makes a call that is meant for every server on this server's shards only. */
export async function v1Here(name, body) {
  const shards = access.holdings.held.toSorted((one, other) => one - other).join();
  return (await post(`../v1/${name}`, body, { "Lorewell-Shards": shards })).json();
}

function post(path, body = {}, headers = {}) {
  const typed = { ...headers, "Content-Type": "application/json" };
  return send(path, { method: "POST", body: JSON.stringify(body), headers: typed });
}

async function send(path, request = {}, retries = RETRIES) {
  const key = currentKey();
  const headers = { ...request.headers, ...(key && { Authorization: `Bearer ${key}` }) };
  const answer = await fetch(path, { ...request, headers, cache: "no-store" }).catch(() => {
    throw new Error("The server does not answer. Check that lorewell serve is still running.");
  });
  if (answer.ok) return answer;
  // A page makes several calls at once, which a key's rate limit may spread over a second or two.
  if (answer.status === 429 && retries) {
    await new Promise((resume) => setTimeout(resume, 1000));
    return send(path, request, retries - 1);
  }
  // Ignore a late 401 for a key that has since been replaced.
  if (answer.status === 401 && key === currentKey()) dispatchEvent(new Event("keyrefused"));
  const fault = await answer.json().catch(() => ({ message: `The answer was ${answer.status}.` }));
  throw Object.assign(new Error(fault.message), { status: answer.status });
}
