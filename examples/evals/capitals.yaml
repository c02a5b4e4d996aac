# nova eval examples/evals/capitals.yaml
version: 1
target:
  system: Name the capital city of the country. Answer with the name alone.
  prompt: "Country: {{ input }}"
  temperature: 0
  max_tokens: 30
cases: capitals.csv
scorers:
  - pattern: '(?i)\b{{ expected }}\W*$'
repeats: 2
gates: {score: 0.8, tokens: 100}
