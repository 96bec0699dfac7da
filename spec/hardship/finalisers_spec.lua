local script = require "spec.support.script"

describe("a finaliser", function()
  -- The garbage grows with each round, so that the collector comes at ever other points.
  it("may schedule while sched.run is placing jobs", script.holds_in_both [[
    local made, ran, armed = 0, 0, false
    local function job() ran = ran + 1 end
    local function submit(count, options)
      for _ = 1, count do made = made + 1; sched.submit(job, options) end
    end
    local function set_trap()
      setmetatable({}, { __gc = function() if armed then submit(300); set_trap() end end })
    end
    for round = 1, 60 do
      submit(1)
      submit(500, { on = "home" })
      collectgarbage()
      set_trap()
      sched.submit(function() return round end)
      for _ = 1, round * 40 do local _ = {} end
      armed = true
      sched.run()
      armed = false
      sched.run()
    end
    assert(ran == made)
  ]])
end)
