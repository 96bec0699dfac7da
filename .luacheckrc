std = "lua54"
max_line_length = 120
include_files = { "**/*.lua", "rockspec/*.rockspec", ".busted", ".luacheckrc" }
exclude_files = { "build" }

-- The command gives its scripts this global.
files["docs/examples"] = { read_globals = { "sched" } }
files["docs/examples/**/*_spec.lua"] = { std = "+busted" }
files["spec"] = { std = "+busted", read_globals = { "sched" } }
files["spec/executor"] = { read_globals = { "GUARD", "apart", "error_of", "eventually", "nothing" } }

-- Definitions have no bodies.
files["lua/sched/types.lua"] = { unused = false, unused_args = false, ignore = { "241" } }
