-- Specs whose body is a whole script, which checks itself with `assert`.
local assert = require "luassert"
local command = require "spec.support.command"

local script = {}

-- On one line, so that the script's own line numbers hold.
local PRELUDE <const> = ([[
local sched = require "sched"
local function raises(pattern, ...)
  local ok, why = pcall(...)
  assert(not ok, "did not raise")
  assert(tostring(why):find(pattern), why)
end
local function placed(task) return task:info().placement end
local function meet(count)
  local room, give_up = sched.shared "room", sched.now() + 60
  room:incr "present"
  while room:get "present" < count do assert(sched.now() < give_up, "met nobody") end
end
]]):gsub("\n", " ")

--- The script can use `sched` and these:
---   raises(pattern, f, ...)  f(...) must raise a matching error
---   placed(task)             its placement
---   meet(count)              holds its thread until that many jobs are there at once
function script.run(source, how)
  return command.run(PRELUDE .. source, how)
end

function script.passes(source, how)
  local result = script.run(source .. "\nprint 'ok'", how)
  assert(result.status == 0 and result.stdout:find "ok\n$", result.stdout .. result.stderr)
  return result
end

--- A body for `it`, which runs the script under the command and under plain Lua.
function script.holds(source, how)
  return function()
    script.passes(source, how)
    script.passes(source, setmetatable({ lua = true }, { __index = how }))
  end
end

return script
