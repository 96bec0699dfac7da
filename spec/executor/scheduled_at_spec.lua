local command = require "spec.support.command"

-- How many failures in the log name each line. The source starts at line 2.
local function failures_by_line(source)
  local log = command.run("local function fail() error 'x' end\n" .. source .. "\nsched.run()",
    { options = "--log-format json" }).stderr
  local counts = {}
  for entry in log:gmatch '[^\n]*"level":"error"[^\n]*' do
    local line = tonumber(entry:match '\\nscheduled at jobs%.lua:(%d+)"') or entry
    counts[line] = (counts[line] or 0) + 1
  end
  return counts
end

describe("a failure's log entry ends with the line that scheduled", function()
  it("a function from elsewhere, a library's function and a named task", function()
    assert.same({ [2] = 1, [3] = 1, [4] = 1, [5] = 1, [6] = 1 }, failures_by_line [[
      sched.submit(fail)
      sched.after(0, fail, { on = "home" })
      sched.submit(string.rep)
      sched.submit(fail, { name = "twin" })
      sched.submit(fail, { name = "twin" })]])
  end)

  it("each run and attempt, and a calendar job", function()
    assert.same({ [2] = 2, [3] = 3, [4] = 1 }, failures_by_line [[
      sched.every_rate(0, "1ms", fail, { times = 2 })
      sched.submit(fail, { retry = { attempts = 3, delay = 0 } })
      sched.at(0, fail)]])
  end)

  it("a batch, a child, and a job that decorate wraps", function()
    assert.same({ [2] = 2, [4] = 1, [7] = 1 }, failures_by_line [[
      sched.all { fail, fail }
      sched.submit(function()
        sched.submit(fail):wait()
      end):wait()
      sched.configure { decorate = function(fn) return function() fn() end end }
      sched.submit(fail)]])
  end)

  it("each of a loop's closures", function()
    assert.same({ [4] = 3, [5] = 2 }, failures_by_line [[
      for i = 1, 100 do
        local function job() assert(i > 2 and i < 97 or i == 100) end
        if i % 2 == 1 then sched.submit(job)
        else sched.submit(job) end
      end]])
  end)
end)
