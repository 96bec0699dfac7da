-- Hooks for one round, which must end in sched.run(): until then some calls may still be owed.
local access = require "generator.access"

local hooks = {}

local function some(script, use, roots)
  return #roots > 0 and access.without_waiting(script, use, script:pick(roots))
end

local BODIES <const> = {
  -- It may not change a capture, or hold one that cannot move.
  before_run = function(script)
    return ("tally:incr('before', %s)"):format(script:pick { "level", "global_level", "levels.now" })
  end,
  after_run = function(script, round)
    return ("calls.after = calls.after + (problem and 100 or 1) + %s; %s"):format(
      some(script, access.read, round.steady) or 0, some(script, access.write, round.changing) or "")
  end,
  on_failure = function(script, round)
    return "calls.failed = calls.failed + 1; if type(problem) == 'table' then problem.handled = true end "
      .. (some(script, access.write, round.changing) or "")
  end,
}

function hooks.declare(script)
  script:emit("local level, levels, calls = 1, { now = 1 }, { after = 0, failed = 0 }; global_level = 1")
  script:emit("seen[#seen + 1] = calls")
end

function hooks.set(script, round)
  for _, name in ipairs { "before_run", "after_run", "on_failure" } do
    if script:chance(50) then
      script:emit_optional("sched.configure { %s = function(_, problem) %s end }", name, BODIES[name](script, round))
    end
  end
end

--- Changes what before_run reads.
function hooks.adjust(script)
  script:emit_optional("%s", script:fill "level, global_level, levels.now = K, K, K")
end

function hooks.remove(script)
  script:emit("sched.configure { before_run = false, after_run = false, on_failure = false }")
end

return hooks
