const shared = {
  outDir: "../nova_ray/studio/static",
  chunkSizeWarningLimit: 1000,
  reportCompressedSize: false,
};
const onwarn = (warning, warn) => warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning);

const studio = {
  ...shared,
  emptyOutDir: true,
  assetsInlineLimit: 0, // the content security policy allows no data: addresses
  license: { fileName: "licenses.md" },
  rollupOptions: { input: ["index.html", "welcome.html"], onwarn },
};

// One script with everything in it, since it runs where it can fetch nothing.
const prototype = {
  ...shared,
  emptyOutDir: false,
  license: { fileName: "prototype-licenses.md" },
  rollupOptions: {
    input: "src/design/prototype.tsx",
    output: { format: "iife", entryFileNames: "prototype.js" },
    onwarn,
  },
};

export default ({ mode }) => ({
  logLevel: "warn",
  resolve: { dedupe: ["react", "react-dom", "wouter", "lucide-react"] }, // for the components of designed apps
  build: mode === "prototype" ? prototype : studio,
});
