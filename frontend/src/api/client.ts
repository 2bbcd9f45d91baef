/** The HTTP client for Tipline's API, authenticated by the session cookie. */

/** An error response, or a network failure if `status` is 0. `message` is suitable for display. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly body: Record<string, unknown> = {},
  ) {
    const defaultMessage = status
      ? "The server could not do that. Try again."
      : "The server cannot be reached.";
    super(typeof body.detail === "string" ? body.detail : defaultMessage);
  }
}

/** Return `response` if its status is 2xx, and otherwise throw an `ApiError`. */
export async function requireOk(response: Response): Promise<Response> {
  if (!response.ok) throw new ApiError(response.status, await response.json().catch(() => ({})));
  return response;
}

export function getCsrfToken(): string {
  return document.cookie.match(/(?:^|; )csrftoken=([^;]*)/)?.[1] ?? "";
}

type HttpMethod = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

/** Send `body` as JSON or form data, and return the parsed response (null for 204). Throws `ApiError`. */
export async function requestJson<T>(
  method: HttpMethod,
  url: string,
  body?: object,
  init: RequestInit = {},
): Promise<T> {
  const isJson = body !== undefined && !(body instanceof FormData);
  const response = await fetch(url, {
    method,
    headers: {
      Accept: "application/json",
      "X-CSRFToken": getCsrfToken(),
      ...(isJson && { "Content-Type": "application/json" }),
    },
    body: isJson ? JSON.stringify(body) : body,
    ...init,
  }).catch(() => {
    throw new ApiError(0);
  });
  await requireOk(response);
  if (response.status === 204) return null as T;
  return response.json().catch(() => {
    throw new ApiError(0);
  });
}
