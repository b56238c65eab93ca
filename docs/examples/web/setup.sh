#!/bin/sh
# Runs once, as the owner, and installs what the agent's service will serve.
set -eu
mkdir -p "$CORDON_AGENT_HOME/site"
cp index.html "$CORDON_AGENT_HOME/site/"
echo "installed the site for the agent"
