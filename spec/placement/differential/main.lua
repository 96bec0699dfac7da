-- Usage: lua5.4 spec/placement/differential/main.lua FIRST_SEED COUNT [placed | home | shuffled]
-- Runs each generated script with on = "home" and with default placement, and compares. The first
-- script that fails is shrunk and printed. "home" and "shuffled" test the generator instead: they
-- compare with a second run at home, the latter in another order.
local here = arg[0]:match "^(.-)[^/]*$"
package.path = ("%s?.lua;%s?/init.lua;"):format(here, here) .. package.path
local Script = require "generator.script"
local generator = require "generator"
local modules = require "generator.modules"
local shrink = require "shrink"
local start = require "run"
require "pl.List" -- once, and not in each child

local first, count, mode = math.tointeger(arg[1]), math.tointeger(arg[2]), arg[3] or "placed"
assert(first and count, "usage: main.lua FIRST_SEED COUNT [placed | home | shuffled]")
io.stdout:setvbuf "no" -- or each child would write what is buffered
local pipe = assert(io.popen "mktemp -d")
local folder = pipe:read "l"
pipe:close()
package.path = modules.install(folder, generator.MOST_ROOTS) .. package.path

-- The verdict is nil, "different", "error", or "invalid" if the script fails even at home.
local function compare(source, seed)
  local oracle, other = start(source, seed, "home", folder .. "/a"), start(source, seed, mode, folder .. "/b")
  local expected, actual = oracle(), other()
  local verdict = expected.error and "invalid" or actual.error and "error"
    or actual.text ~= expected.text and "different" or nil
  return verdict, expected, actual
end

local function around_difference(a, b)
  local at = 1
  while a:byte(at) == b:byte(at) do at = at + 1 end
  local from = math.max(1, at - 80)
  return ("at home: %s\n%s: %s"):format(a:sub(from, at + 80), mode, b:sub(from, at + 80))
end

local function explain(expected, actual)
  return expected.error or actual.error or around_difference(expected.text, actual.text)
end

local function report(text, seed, verdict, explanation)
  -- Any careless cut makes a script invalid, and each try at a hang would take the whole guard.
  local whole = verdict == "invalid" or explanation:find "^crashed or hung"
  local source = whole and Script.unmarked(text) or shrink(text, function(shorter)
    local again, expected, actual = compare(shorter, seed)
    if again == verdict then explanation = explain(expected, actual) end
    return again == verdict
  end)
  print(("%s\n%s\n"):format(source, explanation))
end

local totals, failures = { different = 0, error = 0, invalid = 0, away = 0, home = 0 }, 0
for seed = first, first + count - 1 do
  local text = generator.generate(seed)
  local verdict, expected, actual = compare(Script.unmarked(text), seed)
  totals.away, totals.home = totals.away + actual.away, totals.home + actual.home
  if verdict then
    totals[verdict], failures = totals[verdict] + 1, failures + 1
    print(("seed %d: %s"):format(seed, verdict))
    if failures == 1 then report(text, seed, verdict, explain(expected, actual)) end
  end
end
os.execute(("rm -rf '%s'"):format(folder))
local runs = totals.away + totals.home
print(("%d scripts: %d different, %d with an error, %d invalid, %.0f%% of %d runs on workers")
  :format(count, totals.different, totals.error, totals.invalid, 100 * totals.away / math.max(runs, 1), runs))
os.exit(failures == 0, true)
