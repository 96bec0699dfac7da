-- Scripts that have `luasocket`, and `pair()` for the two ends of a new connection.
local script = require "spec.support.script"

local support = {}

support.PRELUDE = ([[
local luasocket = require "socket"
local function pair(library)
  library = library or luasocket
  local server = assert(library.bind("127.0.0.1", 0))
  local near = assert(library.connect("127.0.0.1", (select(2, server:getsockname()))))
  local far = assert(server:accept())
  server:close()
  return near, far
end
]]):gsub("\n", " ")

function support.holds(source, how) return script.holds(support.PRELUDE .. source, how) end

function support.holds_in_both(source) return script.holds_in_both(support.PRELUDE .. source) end

--- Runs the script with that limit on its open descriptors.
function support.holds_within(descriptors, source)
  return script.launches(support.PRELUDE .. source, script.passes_after("ulimit -n " .. descriptors))
end

return support
