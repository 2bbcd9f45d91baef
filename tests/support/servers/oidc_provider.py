"""A minimal OpenID provider on loopback, which authenticates any posted user."""

import json
import threading
import time
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlencode
from wsgiref.simple_server import make_server

from joserfc import jwt
from joserfc.jwk import RSAKey

KEY, FORGED = (RSAKey.generate_key(2048, {"kid": "one"}) for _ in range(2))


def handle_request(environ, start_response):
    issuer, path = f"http://{environ['HTTP_HOST']}", environ["PATH_INFO"]
    sent = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0)).decode()
    request_parameters = dict(parse_qsl(environ["QUERY_STRING"]) + parse_qsl(sent))
    if path == "/authorize":
        claims = {
            "iss": issuer,
            "aud": request_parameters["client_id"],
            "sub": request_parameters["sub"],
            "nonce": request_parameters["nonce"],
        }
        claims |= {"iat": int(time.time()), "exp": int(time.time()) + 600}
        # Without prompt=login, or if told to ignore it, the provider reuses an hour-old session.
        is_fresh = request_parameters.get("prompt") == "login" and "ignore_prompt" not in request_parameters
        claims["auth_time"] = claims["iat"] - (0 if is_fresh else 3600)
        code = jwt.encode(
            {"alg": "RS256", "kid": "one"}, claims, FORGED if "forged" in request_parameters else KEY
        )
        query = urlencode({"code": code, "state": request_parameters["state"]})
        redirect_url = f"{request_parameters['redirect_uri']}?{query}"
        start_response("302 Found", [("Location", redirect_url)])
        return []
    body = {
        "/.well-known/openid-configuration": {
            "issuer": issuer,
            "authorization_endpoint": f"{issuer}/authorize",
            "token_endpoint": f"{issuer}/token",
            "jwks_uri": f"{issuer}/keys",
        },
        "/keys": {"keys": [KEY.as_dict(private=False)]},
        "/token": {
            "access_token": "unused",
            "token_type": "Bearer",
            "id_token": request_parameters.get("code"),
        },
    }[path]
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps(body).encode()]


@contextmanager
def run_oidc_provider():
    with make_server("127.0.0.1", 0, handle_request) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
