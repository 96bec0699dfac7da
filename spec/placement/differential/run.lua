-- Runs a script in a process of its own, so that its modules, mocks, crash or hang affect no other.
local fork = require "fork"
local sched = require "sched"
local show = require "show"

local HANG_GUARD <const> = 20

local function read(path)
  local file <close> = assert(io.open(path))
  return file:read "a"
end

local function write(path, text)
  local file <close> = assert(io.open(path, "w"))
  assert(file:write(text))
end

-- What each job calls first.
local function note_for(mode, seed, pool)
  if mode == "shuffled" then
    local state = seed
    return function()
      state = state * 6364136223846793005 + 1442695040888963407
      if state < 0 then pool.sleep((state >> 33) % 500 * 1e-6) end
    end
  end
  -- Asking for the worker's number makes a job move whatever that costs, so some scripts do not ask.
  if seed % 11 == 0 then return function() end end
  local runs = sched.shared "runs"
  return function() runs:incr(sched.worker() and "away" or "home") end
end

local function execute(source, seed, mode)
  local on = mode == "placed" and "auto" or "home"
  sched.configure { on = on }
  local pool = seed % 4 == 0 and sched.new { workers = seed // 4 % 3 + 1, on = on } or sched
  local env = seed % 5 == 0 and setmetatable({}, { __index = _G }) or _G
  env._G = env
  local chunk = assert(load(source, "=generated", "t", env))
  -- Stripped code hides which upvalue is _ENV, and before_run is refused if it may hold all of _G.
  local may_strip = env == _G or not source:find "before_run = function"
  if seed % 7 == 0 and may_strip then chunk = load(string.dump(chunk, true), "", "b", env) end
  local seen = chunk(pool, note_for(mode, seed, pool))
  pool.run()
  if pool ~= sched then pool.shutdown() end
  local runs = sched.shared "runs"
  return ("%d %d %s"):format(runs:get "away" or 0, runs:get "home" or 0, show(seen))
end

-- The error of a child, a periodic run or a hook reaches only the log.
local function first_error(log)
  for line in log:gmatch "[^\n]+" do
    if line:find " error: " and not line:find '"on purpose"' then return line end
  end
end

--- Starts a run, and returns a function that waits for { text, away, home, error }.
--- `mode` is "placed", "home", or "shuffled": at home, with each job put off at random.
--- It writes the files `path` and `path`.log.
return function(source, seed, mode, path)
  local wait = fork(function()
    write(path, execute(source, seed, mode))
    os.exit(true, true)
  end, HANG_GUARD, path .. ".log")
  return function()
    local status, log = wait(), read(path .. ".log")
    if status ~= 0 then
      return { away = 0, home = 0, error = (status < 0 and "crashed or hung\n" or "raised\n") .. log:sub(-2000) }
    end
    local away, home, text = read(path):match "(%d+) (%d+) (.*)"
    return { text = text, away = tonumber(away), home = tonumber(home), error = first_error(log) }
  end
end
