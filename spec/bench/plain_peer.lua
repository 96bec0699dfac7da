-- The same calls with no scheduler: lua5.4 spec/bench/plain_peer.lua WORKLOAD
local common = require "spec.bench.common"

local function compute()
  local start = os.clock() -- CPU time is all that plain Lua has, and can only flatter it
  for i = 1, common.COMPUTE_JOBS do
    local function job() return common.fibonacci(common.FIBONACCI_OF) + i end
    assert(job() == common.FIBONACCI_IS + i, "wrong result")
  end
  return { jobs_per_s = common.COMPUTE_JOBS / (os.clock() - start) }
end

local function wall_clock()
  local date <close> = assert(io.popen("date +%s.%N"))
  return date:read("n")
end

local function exec()
  local start = wall_clock()
  for _ = 1, common.EXEC_CALLS do assert(os.execute("true")) end
  return { calls_per_s = common.EXEC_CALLS / (wall_clock() - start) }
end

common.main { compute = compute, compute_timeout = compute, exec = exec, exec_loaded = exec }
