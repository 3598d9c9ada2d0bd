vendor: claude
roles:
  backend: { vendor: codex }
  frontend: { vendor: gemini }
  docs: { vendor: opencode }
  qa: { instructions: Text that comes from a customer must be escaped before it reaches HTML. }
vendors:
  claude:
    args: [--allowedTools, "Bash(node --test *)"]
checks:
  test: [node, --test]
