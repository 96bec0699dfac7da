-- Makes a program from a seed. It mixes features at random, and checks its own variables against a
-- shared store, so that a lost change or a lost run shows. To see one:
--   lua5.4 -e 'print(require "spec.combinations.generator"(7).source)'
local command = require "spec.support.command"
local statements = require "spec.combinations.statements"

local DEPTH <const> = 3

local CHOICES <const> = {
  delay = { "0", "0.001", "0.004", "0.01", "0.02" },
  missed = { '"all"', '"once"', '"skip"' },
  options = { "nil", "nil", "nil", "nil", '{ on = "home" }', '{ group = "g" }', '{ timeout = "1h" }', "{ retry = 2 }" },
  forever = { 'sched.sleep "1h"', "while true do sched.now() end" },
  pause = { "", "", "", "sched.sleep(0.001)", "sched.sleep(0.01)", "sched.poll()" },
  workers = { "1", "2", "4" },
}

-- A reload runs the same source again. Each load has its own variables, and so its own ledger.
local OPENING <const> = [[
local sched = require "sched"
local process = sched.shared "process"
local LOAD = process:incr "loads"
local ledger = sched.shared("ledger " .. LOAD)
local function owe(runs) process:incr("owed", runs) end
local first, second, list, settings = 0, 0, {}, { 1, 2 }
local object = setmetatable({ n = 0 }, { __index = { bump = function(self) self.n = self.n + 1 end } })
local constant = sched.const { answer = 42 }
local connection = sched.per_worker(function() return { worker = sched.worker() } end, function() end)
local function undisturbed() return sched.state() == "running" and process:get "loads" == LOAD end
GLOBAL = 0
sched.configure { workers = $workers }
]]

local SETUPS <const> = {
  { "max_pending", 'sched.configure { max_pending = 12, on_reject = "caller_runs" }' },
  { "memory_limit", "sched.configure { memory_limit = 32 << 20 }" },
  { "keep_alive", "sched.configure { keep_alive = 0.002 }" },
  { "decorate", [[sched.configure { decorate = function(fn, options)
      options.timeout = options.timeout or "1h"
      return function(...) return fn(...) end
    end }]] },
  { "before_run", 'sched.configure { before_run = function() ledger:incr "before_run" end }' },
  { "after_run", [[sched.configure {
      after_run = function() coroutine.wrap(function() ledger:incr "after_run" end)() end,
      on_failure = function() sched.sleep(0) end,
    }]] },
  { "queue", [[local queue = sched.queue "jobs.db"
    queue:handle("work", function() $simple owe(-1) end, { concurrency = 2 })]] },
}

-- A reload may cancel one of these before it starts, so it is owed only once it has. One that
-- starts after a reload does nothing, since the new load may have finished already.
local TOP_LEVEL <const> = [[
ledger:incr "unstarted"
sched.after($delay, function()
  owe(1)
  ledger:incr("unstarted", -1)
  if process:get "loads" == LOAD then ($job)() else owe(-1) end
end, { name = "job %d." .. LOAD })
$pause]]

-- It outlasts its signal, so that the script cannot end first.
local SIGNALLER <const> = [[
if LOAD == 1 then
  local most = sched.configure().max_pending
  sched.configure { max_pending = 1e6 }
  sched.after($delay, function()
    signal %q
    while undisturbed() do sched.sleep(0.002) end
  end, { on = "home", name = "signaller" })
  sched.configure { max_pending = most }
end]]

-- Handlers never end by themselves, and an earlier load's jobs may still be running.
local FINISHER <const> = [[
ledger:incr "unstarted"
sched.submit(function()
  local give_up = sched.now() + 60
  while undisturbed() and (ledger:get "unstarted" ~= 0 or process:get "owed" ~= 0) do
    if sched.now() > give_up then
      sched.log("error", ("%s runs were lost"):format(process:get "owed"))
      break
    end
    sched.sleep(0.002)
  end
  for _, task in ipairs(sched.tasks()) do
    if task:info().kind == "handler" then task:cancel() end
  end
end, { name = "finisher " .. LOAD })]]

local CLOSING <const> = [[
ledger:incr("unstarted", -1)
local ok = sched.run()
for name, value in pairs {
  first = first, second = second, list = #list, object = object.n, global = GLOBAL,
  stored = (ledger:get "stored" or { n = 0 }).n,
} do
  local done, begun = ledger:get(name .. " done") or 0, ledger:get(name .. " begun") or 0
  assert(done <= value and value <= begun, ("%s is %d after %d changes"):format(name, value, done))
end
assert(ok or sched.state() ~= "running", "a task failed")
if sched.configure().after_run then
  local stats = sched.stats()
  local extra = (ledger:get "after_run" or 0) - stats.completed
  assert(0 <= extra and extra <= stats.rejected, ("after_run was called %+d times too often"):format(extra))
end
print("checked load " .. LOAD)]]

local function pick(list) return list[math.random(#list)] end

local function one_in(count) return math.random(count) == 1 end

local fill

local function block(choose, nested, depth)
  local lines = {}
  for i = 1, math.random(3) do lines[i] = "do " .. fill(choose(), nested, depth - 1) .. " end" end
  return table.concat(lines, "\n")
end

function fill(template, nested, depth)
  local function simple() return pick(statements.simple) end
  local function any() return depth > 0 and not one_in(3) and pick(nested) or simple() end
  return (template:gsub("%$(%a+)", function(name)
    if name == "simple" then return block(simple, nested, depth) end
    if name == "body" then return block(any, nested, depth) end
    if name == "job" then return "function()\n" .. block(any, nested, depth) .. "\nowe(-1) end" end
    return pick(CHOICES[name])
  end))
end

local function nested_statements(features)
  local list = {}
  local function add(more) table.move(more, 1, #more, #list + 1, list) end
  add(statements.nested)
  if not features.max_pending then add(statements.scheduled) end
  if features.queue then add(statements.queue) end
  if features.memory_limit and not features.max_pending then add(statements.memory_limit) end
  return list
end

--- Returns the program's `source`; the `signal` that it sends itself, if any; `early`, if that may
--- come before the script is in its last wait; and `lua`, if it is for plain lua5.4.
return function(seed)
  math.randomseed(seed)
  local program = { signal = ({ "TERM", "HUP" })[math.random(5)] }
  program.early = program.signal and one_in(3)
  program.lua = not program.signal and one_in(3)

  local parts, features = { command.SIGNAL, OPENING }, {}
  for _, setup in ipairs(SETUPS) do
    local name, code = table.unpack(setup)
    features[name] = one_in(name == "decorate" and 8 or 4)
    if features[name] then parts[#parts + 1] = code end
  end
  parts[#parts + 1] = FINISHER
  local jobs_at = #parts + 1
  for i = 1, math.random(4) do parts[#parts + 1] = TOP_LEVEL:format(i) end
  if program.signal then
    table.insert(parts, program.early and jobs_at or #parts + 1, SIGNALLER:format(program.signal))
  end
  parts[#parts + 1] = CLOSING
  program.source = fill(table.concat(parts, "\n"), nested_statements(features), DEPTH)
  return program
end
