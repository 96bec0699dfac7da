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

describe("Ctrl-C while a job at home computes", function()
  local function press_during(wait, checks)
    return launches(([[
      local closed
      local function spin()
        local _ <close> = setmetatable({}, { __close = function() closed = true end })
        local _ <close> = io.popen "kill -INT $PPID"
        while true do pcall(sched.now) end
      end
      local first, second = sched.submit(spin, { on = "home" }), sched.submit(spin, { on = "home" })
      raises("interrupted!", function() %s end)
      assert(closed and first:state() == "cancelled" and second:info().runs == 0)
      %s
      assert(sched.submit(function() return 1 end, { on = "home" }):get() == 1)
      print "ok"
    ]]):format(wait, checks), [[
      local result = launch("true", "lua5.4")
      assert(result.stdout == "ok\n", result.stderr)
    ]])
  end

  it("stops sched.run, and cancels every task", press_during("sched.run()", "assert(#sched.tasks() == 0)"))

  it("stops a job whose wait it is running inside", launches([[
    local outer = sched.submit(function()
      sched.submit(function()
        local _ <close> = io.popen "kill -INT $PPID"
        while true do sched.now() end
      end, { on = "home" })
      coroutine.wrap(sched.sleep) "1h"
    end, { on = "home" })
    raises("interrupted!", sched.run)
    print(outer:state())
  ]], [[assert(launch("true", "lua5.4").stdout == "cancelled\n")]]))

  for _, wait in ipairs { "second:get()", "sched.sleep '1h'", "sched.poll()" } do
    it("stops that job and " .. wait, press_during(wait, "assert(second:cancel())"))
  end
end)
