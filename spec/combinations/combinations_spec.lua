-- COMBINATIONS_COUNT programs are run, from COMBINATIONS_SEED on.
local command = require "spec.support.command"
local generate = require "spec.combinations.generator"
local sched = require "sched"

local SEED <const> = tonumber(os.getenv "COMBINATIONS_SEED" or 1)
local COUNT <const> = tonumber(os.getenv "COMBINATIONS_COUNT" or 40)
local AT_ONCE <const> = 4

local PLANNED_ERRORS <const> = { "planned", "longer than its timeout", "not enough memory" }
local SIGNAL_ERRORS <const> = { TERM = { "shut down", "cancelled" } }

local function mentions(line, phrases)
  for _, phrase in ipairs(phrases) do
    if line:find(phrase, 1, true) then return true end
  end
end

local function unplanned_error(program, log)
  for line in log:gmatch "[^\n]*error: [^\n]*" do
    if not (mentions(line, PLANNED_ERRORS) or mentions(line, SIGNAL_ERRORS[program.signal] or {})) then return line end
  end
end

local function fault_of(program)
  local folder <close> = command.temporary_folder()
  command.write(folder.path .. "/jobs.lua", program.source)
  local result = sched.exec({ program.lua and "lua5.4" or command.SCHED, "jobs.lua" },
    { cwd = folder.path, timeout = 120 })
  local stopped = program.signal == "TERM"
  local checked = result.stdout:find(program.signal == "HUP" and "checked load 2" or "checked load 1")
  return result.timed_out and "it hung"
    or result.signal and "it died of signal " .. result.signal
    or unplanned_error(program, result.stderr)
    or result.code > (stopped and 1 or 0) and ("it exited with %d: %s"):format(result.code, result.stderr:sub(-400))
    or not (checked or stopped and program.early) and "it did not reach its checks: " .. result.stderr:sub(-400)
end

describe("programs that mix every feature", function()
  it("lose no change and no run, and neither crash nor hang", function()
    local pool, faults, started = sched.new { on = "home" }, {}, 0
    for _ = 1, AT_ONCE do
      pool.submit(function()
        while started < COUNT do
          local seed = SEED + started
          started = started + 1
          local fault = fault_of(generate(seed))
          if fault then faults[#faults + 1] = ("seed %d: %s"):format(seed, fault) end
        end
      end)
    end
    assert.is_true(pool.run())
    pool.shutdown()
    assert(#faults == 0, table.concat(faults, "\n"))
  end)
end)
