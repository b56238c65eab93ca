# The project's dependencies, in its node_modules.
install: |
  if [ -f package-lock.json ]; then npm ci --no-audit; else npm install --no-audit --no-package-lock; fi
ready: npm ls
path: [node_modules/.bin]
network:
  allow: [registry.npmjs.org]
