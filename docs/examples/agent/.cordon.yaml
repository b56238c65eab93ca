# A coding agent that runs inside, and can use its key but not read it:
#   cordon secret set anthropic --upstream https://api.anthropic.com
#   cordon run -- claude
credentials:
  - secret: anthropic
    upstream: https://api.anthropic.com
    header: x-api-key
    url-env: ANTHROPIC_BASE_URL
    key-env: ANTHROPIC_API_KEY

network:
  allow: ["@github"]
