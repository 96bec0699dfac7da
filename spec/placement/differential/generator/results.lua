-- Tasks whose result, or error, is a table that other jobs then use.
local access = require "generator.access"

local results = {}

-- How a job hands over `t`, and how to get it from the task @.
local HANDOVERS <const> = {
  { "return t", "@:get()" },
  { "return t", "sched.all({ @ })[1]:get()" },
  { "return 1, nil, t", "select(3, @:get())" },
  { "return { rows = { t } }", "@:get().rows[1]" },
  { "return function() return t end", "@:get()()" },
  { "error(t)", "select(2, pcall(@.get, @))", options = ", ON_PURPOSE" },
}

--- Schedules a task that makes a new root, or that passes on the table of an old one.
function results.produce(script)
  local name, handover = "task" .. script:unique(), script:pick(HANDOVERS)
  local root, route = script:pick(script.roots), handover[2]:gsub("@", name)
  local source
  if root.routes and script:chance(40) then
    source = "local t = " .. access.table(script, root, true)
  else
    root = { routes = {}, waiting = {}, whole = route, class = script:chance(30) and "Class" }
    source = ("local t = setmetatable(new(2), %s); t.sub = new(1)"):format(root.class or "nil")
    table.insert(script.roots, root)
  end
  script:emit("local %s = sched.submit(function() note(); %s; %s end%s)",
    name, source, handover[1], handover.options or "")
  table.insert(root.waiting, route)
  return name, root
end

--- The same, and the script waits for the task, and perhaps keeps its table.
function results.finish(script)
  local name, root = results.produce(script)
  script:emit("%s", script:pick { name .. ":wait()", "sched.run()" })
  if script:chance(60) then
    script:emit("local of_%s = %s", name, root.waiting[#root.waiting])
    table.insert(root.routes, "of_" .. name)
  end
end

return results
