export default {
  build: {
    outDir: "../nova_ray/studio/static",
    emptyOutDir: true,
    assetsInlineLimit: 0, // the content security policy allows no data: addresses
    chunkSizeWarningLimit: 1000,
    license: { fileName: "licenses.md" },
    rollupOptions: {
      input: ["index.html", "welcome.html"],
      onwarn: (warning, warn) => warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning),
    },
  },
};
