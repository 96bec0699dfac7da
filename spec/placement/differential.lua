-- Usage: lua5.4 spec/placement/differential.lua FIRST_SEED COUNT
-- Runs each generated script with default placement and with on = "home", and compares.
-- The standard error must go to a file, because the named errors are read back from it. The command
-- would write them there too late.
local sched = require "sched"
local generate = dofile(arg[0]:match "^(.-)[^/]*$" .. "generator.lua")

local NAMED_ERROR <const> = "changed '[^']+'.- could not be foreseen"

-- Tables are numbered as they are met, so that sharing and identity count too.
local function show(value, numbers, key)
  if type(value) == "function" then
    local ok, result = pcall(value)
    return "function " .. (ok and type(result) == "number" and result or "")
  end
  if type(value) ~= "table" then return ("%q"):format(value) end
  if numbers[value] then return "#" .. numbers[value] end
  numbers.count = numbers.count + 1
  numbers[value] = numbers.count
  if key == "list" then table.sort(value) end
  local keys, parts = {}, {}
  for each in next, value do keys[#keys + 1] = each end
  table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
  for i, each in ipairs(keys) do parts[i] = each .. "=" .. show(value[each], numbers, each) end
  local metatable = getmetatable(value)
  return "{" .. table.concat(parts, " ") .. "}" .. (metatable and show(metatable, numbers) or "")
end

local function restorer(...)
  local saved = {}
  for _, library in ipairs { ... } do
    saved[library] = {}
    for key in pairs(library) do saved[library][key] = true end
  end
  return function()
    for library, keys in pairs(saved) do
      for key in pairs(library) do
        if not keys[key] then library[key] = nil end
      end
    end
  end
end

require "pl.tablex"
require "pl.List"
local restore = restorer(_G, string, table, package.loaded)
local runs = sched.shared "runs"

local function note()
  runs:incr(sched.worker() and "on workers" or "at home")
end

-- The error of a child or of a periodic run reaches only the log.
local function has_named_error(log)
  return log:read "a":find(NAMED_ERROR) ~= nil
end

local function outcome(source, seed, on)
  sched.configure { on = on }
  local pool = seed % 4 == 0 and sched.new { workers = seed // 4 % 3 + 1, on = on } or sched
  local env = seed % 5 == 0 and setmetatable({}, { __index = _G }) or _G
  env._G = env
  local chunk = assert(load(source, "=generated", "t", env))
  if seed % 7 == 0 then chunk = load(string.dump(chunk, true), "", "b", env) end
  local ok, seen = pcall(chunk, pool, on == "home" and function() end or note)
  pool.run()
  if pool ~= sched then pool.shutdown() end
  local text = ok and show(seen, { count = 0 }) or "raised " .. tostring(seen)
  restore()
  return text, ok
end

local first, count, log = tonumber(arg[1]), tonumber(arg[2]), assert(io.open "/dev/stderr")
local named, different = 0, 0
for seed = first, first + count - 1 do
  local source = generate(seed)
  local expected, ok = outcome(source, seed, "home")
  assert(ok, expected)
  log:seek "end"
  local actual = outcome(source, seed, "auto")
  if has_named_error(log) then
    named = named + 1
  elseif actual ~= expected then
    different = different + 1
    print(("seed %d differs"):format(seed))
    if count == 1 then print(source .. "\nat home: " .. expected .. "\nplaced:  " .. actual) end
  end
end
local away, home = runs:get "on workers" or 0, runs:get "at home" or 0
print(("%d scripts, %d different, %d ended in the named error, %.0f%% of %d runs on workers")
  :format(count, different, named, 100 * away / (away + home), away + home))
os.exit(different == 0, true)
