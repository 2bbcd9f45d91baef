// Generates src/api/schema.ts from the server's OpenAPI schema. Run it with `make api-types`.

import { execFileSync } from "node:child_process";
import { defineConfig } from "json-schema-to-typescript";

function loadComponents() {
  const command = ["../manage.py", "spectacular", "--format", "openapi-json", "--fail-on-warn"];
  const schema = JSON.parse(execFileSync("python", command, { encoding: "utf8" }));
  // The client builds its own URLs, so it needs no types for paths.
  return { ...schema, paths: {} };
}

export default defineConfig({
  input: loadComponents,
  output: "src/api/schema.ts",
  bannerComment: "/** Generated from the OpenAPI schema by `make api-types`. Do not edit. */",
  style: { printWidth: 110 },
});
