local launches = require "spec.support.script".launches

local PRESS_CTRL_C <const> = [[
  local task = sched.submit(function() return launch("echo $$ >lua", "lua5.4") end)
  local lua = pid_in "lua"
  eventually(function() return read "waiting" and read("/proc/" .. lua .. "/stat"):find "%) S " end)
  sh("kill -INT " .. lua)
  assert(task:get().stdout == "ok\n", task:get().stderr)
]]

describe("Ctrl-C in sched.run under the stock interpreter", function()
  it("cancels the tasks, raises once their changes are home, and leaves the scheduler usable", launches([[
    local count, closed = 0, false
    local tasks = {
      sched.every_rate(0, "1h", function() count = count + 1 end),
      sched.submit(function()
        local _ <close> = setmetatable({}, { __close = function() closed = true end })
        eventually(function() return count == 1 end)
        assert(sched.worker())
        touch "waiting"
        sched.sleep "1h"
      end),
    }
    raises("interrupted!", sched.run)
    assert(count == 1 and closed)
    assert(tasks[1]:state() == "cancelled" and tasks[2]:state() == "cancelled" and #sched.tasks() == 0)
    sched.submit(function() count = count + 1 end)
    assert(sched.run() and count == 2)
    print "ok"
  ]], PRESS_CTRL_C))
end)
