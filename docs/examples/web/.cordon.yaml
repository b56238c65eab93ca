workspace:
  service-command: exec python3 -m http.server 8000 --directory ~/site
  health-check: curl --fail --silent --show-error http://localhost:8000/index.html
  health-interval: 2

sandbox:
  setup: setup.sh

limits:
  cpus: 1
  memory: 512M
