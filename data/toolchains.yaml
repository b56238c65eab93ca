# How Cordon recognises toolchains, and what it opens of each, read-only. The first rule that fits a
# folder on the PATH counts. ~/.config/cordon/toolchains.yaml has the same form, and comes first.
#
#   provides   more names for it in sandbox.toolchains
#   at         patterns for the folder, with its links resolved; one must match
#   has        files that must all be there, relative to the folder
#   programs   instead of those two: programs that may be anywhere on the PATH
#   open       relative to the folder, or starting with ~, / or a $NAME from env
#   env        NAME=PATH; the caller's own value of NAME wins

nix:
  at: /nix/store/*/bin
  open: /nix/store
homebrew:
  at: ["**/.linuxbrew/bin", "**/.linuxbrew/sbin"]
  open: [../bin, ../sbin, ../lib, ../include, ../share, ../opt, ../Cellar, ../Homebrew,
         ../etc/ca-certificates, ../etc/openssl@3]

# One installation, whichever manager made it: nvm, fnm, mise, asdf, pyenv, uv, conda or a tarball.
virtualenv:
  provides: python
  has: ../pyvenv.cfg
  open: [., ../lib, ../lib64, ../include, ../share, ../pyvenv.cfg]
python:
  provides: [python, pyenv, uv, conda]
  has: [python3*, ../lib/*python3*/os.py]
  open: [., ../lib, ../include, ../ssl]
node:
  provides: [nvm, fnm]
  has: [node, ../lib/node_modules]
  open: [., ../lib/node_modules, ../include]
go:
  has: [go, ../pkg/tool]
  open: ..
java:
  provides: sdkman
  has: [java, ../release]
  open: ..
  env: JAVA_HOME=..

# Managers, and their shims.
pyenv:
  provides: python
  at: ["**/.pyenv/shims", "**/.pyenv/bin", "**/pyenv/shims"]
  open: [../shims, ../bin, ../libexec, ../pyenv.d, ../plugins, ../versions, ../version]
  env: PYENV_ROOT=..
volta:
  provides: node
  at: "**/.volta/bin"
  open: [., ../tools, ../layout.v3, ../layout.v4]
  env: VOLTA_HOME=..
asdf:
  at: ["**/.asdf/shims", "**/.asdf/bin"]
  programs: asdf
  open: [$ASDF_DATA_DIR/shims, $ASDF_DATA_DIR/bin, $ASDF_DATA_DIR/lib, $ASDF_DATA_DIR/installs,
         $ASDF_DATA_DIR/plugins, ~/.tool-versions]
  env: ASDF_DATA_DIR=~/.asdf
mise:
  at: "**/mise/shims"
  open: [., ../installs, ~/.local/bin/mise, ~/.tool-versions]
  env: MISE_DATA_DIR=..
managed:
  provides: [mise, asdf]
  at: ["**/mise/installs/*/*/bin", "**/.asdf/installs/*/*/bin"]
  open: ..
managed-alone:
  provides: mise
  at: "**/mise/installs/*/*"
  open: .
sdkman:
  provides: java
  at: "**/.sdkman/candidates/*/*/bin"
  open: ..
rustup:
  provides: rust
  at: ["**/.cargo/bin", "**/cargo/bin"]
  open: [., $RUSTUP_HOME/toolchains, $RUSTUP_HOME/settings.toml]
  env: RUSTUP_HOME=~/.rustup
bun:
  provides: node
  at: "**/.bun/bin"
  open: [., ../install/global]
deno:
  at: "**/.deno/bin"
  open: .
dotnet:
  has: [dotnet, host/fxr]
  open: [dotnet, host, shared, sdk, sdk-manifests, packs, templates]
  env: DOTNET_ROOT=.
dotnet-tools:
  provides: dotnet
  at: "**/.dotnet/tools"
  open: .
go-programs:
  provides: go
  at: "**/go/bin"
  open: .
npm-programs:
  provides: node
  at: ["**/.npm-global/bin", "**/.npm-packages/bin"]
  open: [., ../lib/node_modules]

uv:
  provides: python
  programs: [uv, uvx]
  open: ~/.local/share/uv/python
maven:
  provides: java
  programs: mvn
  open: ~/.m2/repository
