import { defineConfig, loadEnv, type ProxyOptions } from "vite";

export default defineConfig(({ mode }) => {
  const stack = loadEnv(mode, ".", "OVERNIGHT_").OVERNIGHT_URL ?? "http://127.0.0.1:8400";
  // The stack refuses a Host or an Origin that is not its own.
  const proxy: ProxyOptions = { target: stack, changeOrigin: true, headers: { Origin: stack } };
  return {
    build: {
      outDir: "../api/overnight_api/static",
      emptyOutDir: true,
      // The content security policy allows no inlined script or font.
      assetsInlineLimit: 0,
      reportCompressedSize: false,
      chunkSizeWarningLimit: 600,
      // Libraries mark modules with "use client", which means nothing outside a server's rendering.
      rolldownOptions: { onwarn: (warning, warn) => warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning) },
    },
    server: { proxy: { "^/(v1|auth|artifacts|github)/": proxy } },
  };
});
