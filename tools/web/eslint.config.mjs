import js from "@eslint/js";

// The page's files are joined into one script, so tsc is the one that can follow names between them.
export default [
  js.configs.recommended,
  {
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }], "prefer-const": "error", "no-var": "error" },
  },
];
