import { globSync } from "node:fs";
import { join } from "node:path";
import { defineConfig } from "vitest/config";

const here = import.meta.dirname;
const loader = join(here, "node_modules/@cornerstonejs/dicom-image-loader/dist/esm");

export default defineConfig({
  base: "/static/",
  // The loader's own entry point brings in all of Cornerstone's viewports, which are not used.
  resolve: { alias: { "cornerstone-decoders": join(loader, "shared/decoders") } },
  // The decoder asks for these two only when it runs under Node.
  worker: { format: "es", rolldownOptions: { external: ["fs", "path"] } },
  build: {
    outDir: "../webapp/static",
    emptyOutDir: true,
    manifest: "manifest.json",
    // The content security policy allows no script or font from a data: address.
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    reportCompressedSize: false,
    // three.js is one chunk, and only pages with a 3D view load it.
    chunkSizeWarningLimit: 1000,
    rolldownOptions: {
      input: globSync(join(here, "src/entries/*.ts")),
    },
  },
  test: { include: ["src/**/*.test.ts"] },
});
