-- Specs whose body is a whole script, which checks itself with `assert`.
local assert = require "luassert"
local command = require "spec.support.command"

local script = {}

-- On one line, so that the script's own line numbers hold.
local PRELUDE <const> = command.SIGNAL .. ([[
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
local function sh(line, options) return sched.exec({ "sh", "-c", line }, options) end
local function read(path)
  local file <close> = io.open(path)
  return file and file:read "a"
end
local function touch(path) assert(io.open(path, "w")):close() end
local function eventually(condition)
  local give_up = os.time() + 60
  while not condition() do
    assert(os.time() < give_up, "waited in vain")
    sched.sleep "2ms"
  end
end
local function pid_in(path)
  eventually(function() return (read(path) or ""):find "\n" end)
  return read(path):match "%d+"
end
local function reaped(pid) return not read("/proc/" .. pid .. "/stat") end
local function dead(pid) return (read("/proc/" .. pid .. "/stat") or ") Z "):find "%) [ZX] " end
]]):gsub("\n", " ")

--- The script can use `sched` and these:
---   raises(pattern, f, ...)  f(...) must raise a matching error
---   placed(task)             its placement
---   meet(count)              holds its thread until that many jobs are there at once
---   sh(line, options)        sched.exec of a shell
---   read(path), touch(path)
---   eventually(condition)    waits for it
---   pid_in(path)             waits for a program to write a process number there
---   reaped(pid), dead(pid)   a zombie is dead and not reaped
function script.run(source, how)
  return command.run(PRELUDE .. source, how)
end

function script.passes(source, how)
  local result = script.run(source .. "\nprint 'ok'", how)
  assert(result.status == 0 and result.stdout:find "ok\n$", result.stdout .. result.stderr)
  return result
end

--- A body for `it`.
function script.holds(source, how)
  return function() script.passes(source, how) end
end

--- A body for `it`, which runs the script under the command and under plain Lua.
function script.holds_in_both(source, how)
  return function()
    script.passes(source, how)
    script.passes(source, setmetatable({ lua = true }, { __index = how }))
  end
end

--- A body for `it`, whose script starts another: `launch(setup)` runs `inner` under the command,
--- after those shell commands, and `launch(setup, "lua5.4")` under plain Lua.
function script.launches(inner, outer)
  return script.holds([[local function launch(setup, program) return sched.exec {
    "bash", "-c", setup .. '; exec "$0" inner.lua', program or arg[-1] } end ]] .. outer,
    { files = { ["inner.lua"] = PRELUDE .. inner } })
end

--- An `outer` for `launches`: the inner script must succeed after those shell commands.
function script.passes_after(setup)
  return ("local result = launch(%q); assert(result.ok, result.stderr)"):format(setup)
end

return script
