/**
 * `fetch` on a connection of its own. A server closes a kept one after five idle seconds, and on a
 * loaded machine the client may be sending on it just then, which fails the request.
 */
export function fetchAnew(url: string, init: RequestInit = {}): Promise<Response> {
  const headers = new Headers(init.headers);
  headers.set('Connection', 'close');
  return fetch(url, { ...init, headers });
}
