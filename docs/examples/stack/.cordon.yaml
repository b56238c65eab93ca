# Three workspaces that share /shared and reach each other by name:
#   cordon sandbox shop
#   cordon exec shop-dev -- curl http://db:5432/
limits:
  memory: 1G

sandboxes:
  - name: dev
  - name: reviewer
    internet: false
    sandbox: {filesystem: workspace-read-only}
    tools: [list_files, read_file, search]
  - name: db
    internet: false
    workspace:
      # In the place of a real database.
      service-command: exec python3 -m http.server 5432 --directory /shared
      health-check: curl --fail --silent --show-error http://localhost:5432/
