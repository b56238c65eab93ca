# For a coding agent that reads the project and changes nothing:
#   cordon sandbox reviewer
#   claude mcp add reviewer -- cordon mcp reviewer
sandbox:
  filesystem: workspace-read-only

network:
  mode: none

tools: [list_files, read_file, search]
