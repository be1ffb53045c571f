// The current page and its parameters, kept in the URL's fragment, which a browser never sends.

export function addressOf(page, details = {}) {
  const query = String(new URLSearchParams(details));
  return `#${page}${query && "?"}${query}`;
}

/** Uses the user's opaque key and not their id, because browser history outlasts an erasure. */
export const addressOfUser = (key) => addressOf("profile", { user: key });

export function currentAddress() {
  const [, page, query] = location.hash.match(/^#?([^?]*)(.*)/);
  return { ...Object.fromEntries(new URLSearchParams(query)), page };
}
