-- Runs scripts that reload themselves. Each load gets the next of several versions, and they meet
-- in a shared store, so that every signal comes at a known point.
local assert = require "luassert"
local command = require "spec.support.command"

local drill = {}

-- On one line, so that a version's own lines keep their numbers.
local PRELUDE <const> = command.SIGNAL .. ([[
  local S = sched.shared "drill"
  local function reload()
    os.rename(("version%d.lua"):format(S:incr "reloads" + 1), "jobs.lua")
    signal "HUP"
  end
  local function await(key, count)
    while (S:get(key) or 0) < (count or 1) do sched.sleep "1ms" end
  end
  local function soon(job)
    sched.submit(job, { name = "step " .. S:incr "steps", on = "home" })
  end
]]):gsub("\n", " ")

--- In each version `S` is the store, `reload()` moves on to the next, `await(key [, count])` waits for
--- a counter, and `soon(job)` runs a job once this version has loaded and taken over.
---@param versions string[]
---@param how? CommandOptions
---@return CommandResult
function drill.run(versions, how)
  how = how or {}
  how.files = how.files or {}
  for i = 2, #versions do how.files[("version%d.lua"):format(i)] = PRELUDE .. versions[i] end
  return command.run(PRELUDE .. versions[1], how)
end

--- As `run`, and asserts that the command succeeds and prints `stdout`. Returns the log.
function drill.prints(stdout, versions, how)
  local result = drill.run(versions, how)
  assert.same({ 0, stdout }, { result.status, result.stdout }, result.stderr)
  return result.stderr
end

return drill
