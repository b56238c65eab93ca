# A virtualenv with the project's requirements. It is in the agent's home, which the owner sees too.
install: |
  python3 -m venv "$VIRTUAL_ENV"
  [ ! -f requirements.txt ] || "$VIRTUAL_ENV/bin/pip" install -r requirements.txt
  cat requirements.txt 2>/dev/null | cksum >"$VIRTUAL_ENV/requirements.sum"
ready: |
  "$VIRTUAL_ENV/bin/python" -c pass
  cat requirements.txt 2>/dev/null | cksum | cmp -s - "$VIRTUAL_ENV/requirements.sum"
env: {VIRTUAL_ENV: /home/clanker/.venv}
path: [/home/clanker/.venv/bin]
network:
  allow: [pypi.org, files.pythonhosted.org]
