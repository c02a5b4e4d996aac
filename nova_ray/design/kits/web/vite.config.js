export default {
  base: "./",
  optimizeDeps: { entries: "index.html" },
  build: { rollupOptions: { onwarn: (warning, warn) => warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning) } },
};
