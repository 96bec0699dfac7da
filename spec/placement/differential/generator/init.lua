-- Makes up scripts whose results do not depend on the order of their jobs.
--
-- A script has a few roots (variables, tables, modules, library settings) and runs in rounds. In a
-- round, jobs change some roots, always in ways that commute, and read only the others, unless they
-- first wait for every writer. The script gets `sched` and `note` as arguments, and returns all that
-- it has seen. Only tasks named "on purpose" fail.
local PRELUDE = require "generator.prelude"
local Script = require "generator.script"
local access = require "generator.access"
local hooks = require "generator.hooks"
local jobs = require "generator.jobs"
local results = require "generator.results"
local roots = require "generator.roots"

local generator = { MOST_ROOTS = 6 }

-- A script uses only some features, or one that keeps jobs at home would hide the faults of the rest.
local FEATURES <const> = { "module", "setting", "immovable", "results", "hooks" }
local JOBS <const> = { "reader", "reader", "reader", "writer", "writer", "writer", "periodic", "storers", "uncaptured" }
local DRAIN <const> = "while sched.tasks()[1] do sched.sleep(1e-4) end"

local function declare_roots(script)
  local kinds = { "table", "table", "table", "table", "scalar", "scalar", "hidden_scalar" }
  for _, feature in ipairs(FEATURES) do
    script.uses[feature] = script:chance(35)
    if script.uses[feature] and roots[feature] then
      for _ = 1, 3 do kinds[#kinds + 1] = feature end
    end
  end
  for i = 1, script:random(generator.MOST_ROOTS - 1) + 1 do
    script.roots[i] = roots[script:pick(kinds)](script, "v" .. i)
  end
end

-- While no other job exists, the script or one job may make any change.
local function prepare(script)
  if script.uses.results and script:chance(50) then results.finish(script) end
  for _, root in ipairs(script.roots) do
    if script:chance(script.settings[root] and 70 or 15) then
      script:emit_optional(script:pick {
        "%s", "%s", "sched.submit(function() note(); %s end):get()",
        "sched.submit(function() note(); %s end); sched.run()",
      }, access.set(script, root))
    end
  end
end

local function plan_round(script)
  local round = { changing = {}, steady = {}, children = script:chance(35) }
  round.detached = round.children and script:chance(50)
  round.hooks = script.uses.hooks and script:pick { "early", "late", false }
  round.late = round.hooks or script:chance(40)
  for _, root in ipairs(script.roots) do
    local list = script:chance(45) and round.changing or round.steady
    list[#list + 1], list[root] = root, true
  end
  return round
end

-- No job starts before the script waits, so every job must see these changes.
local function change_late(script, round)
  if round.hooks == "late" then hooks.set(script, round) end
  if round.hooks and script:chance(50) then hooks.adjust(script) end
  script:emit("%s", access.without_waiting(script, access.set, script:pick(script.roots)) or "")
end

local function wait(script, round)
  if script:chance(55) then return script:emit("sched.run()") end
  script:emit(script:pick { "for _, task in ipairs(tasks) do task:wait() end", "sched.all(tasks)" })
  if round.detached then script:emit(script:pick { "sched.run()", "sched.sleep(2e-4); sched.run()", DRAIN }) end
  if round.hooks then script:emit("sched.run()") end
end

local function play_round(script)
  prepare(script)
  local pending = script.uses.results and script:chance(60) and results.produce(script)
  local round = plan_round(script)
  script:emit("do local tasks = { %s }", pending or "")
  if round.hooks == "early" then hooks.set(script, round) end
  for _ = 1, script:random(5) do jobs[script:pick(JOBS)](script, round) end
  if not (round.detached or round.hooks) and #round.changing > 0 and script:chance(30) then
    jobs.observer(script, round)
  end
  if round.late then change_late(script, round) end
  wait(script, round)
  if round.hooks then hooks.remove(script) end
  script:emit("for _, task in ipairs(tasks) do seen[#seen + 1] = table.pack(pcall(task.get, task)) end")
  for _, root in ipairs(script.roots) do
    if script:chance(70) then script:emit_optional("seen[#seen + 1] = %s", access.read(script, root)) end
  end
  script:emit("end")
end

--- The script for a seed, with its optional statements marked. See Script.unmarked.
function generator.generate(seed)
  local script = Script.new(seed)
  script.uses, script.settings, script.deviousness = {}, {}, script:pick { 0, 0, 15, 40 }
  script:emit("local sched, note = ...\nlocal seen, ON_PURPOSE = {}, { name = 'on purpose' }")
  for line in PRELUDE:gmatch "[^\n]+" do script:emit_optional("%s", line) end
  declare_roots(script)
  if script.uses.hooks then hooks.declare(script) end
  for _ = 1, script:random(3) do play_round(script) end
  for _, root in ipairs(script.roots) do script:emit_optional("seen[#seen + 1] = { %s }", root.whole) end
  script:emit_optional("for _, key in ipairs { 'jobs', 'periodic', 'before', 'drawn' } do "
    .. "seen[key] = tally:get(key) end")
  script:emit("return seen")
  return table.concat(script.lines, "\n") .. "\n"
end

return generator
