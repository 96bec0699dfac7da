local script = require "spec.support.script"

describe("a scheduler that is dropped", function()
  -- The large heap makes the collector's own cycles rare.
  it("gives back its threads and descriptors, though its jobs captured it", script.launches([[
    local ballast = ("x"):rep(16 << 20)
    for _ = 1, 400 do
      local pool = sched.new { workers = 1 }
      assert(pool.submit(function() return pool.state() and pool.worker() end):get() == 1)
    end
    assert(ballast)
  ]], script.passes_after "ulimit -n 200"))

  it("still runs the tasks that it has", script.holds [[
    local task = sched.new().after(1000, function() return "ran" end)
    for _ = 1, 3 do collectgarbage(); sched.new() end
    assert(task:trigger() and task:get() == "ran")
  ]])
end)
