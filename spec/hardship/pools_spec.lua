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

  it("goes once it has terminated, though its hooks captured it", script.holds [[
    local pools = setmetatable({}, { __mode = "v" })
    local function use()
      local pool = sched.new()
      local function hook() return pool.state() end
      pool.configure { before_run = hook, after_run = hook, on_terminated = hook }
      pool.submit(function() end):get()
      pool.shutdown()
      assert(pool.await_termination())
      pools[1] = pool
    end
    use()
    for _ = 1, 4 do sched.new(); collectgarbage() end
    assert(not pools[1])
  ]])

  it("still runs the tasks that it has", script.holds [[
    local task = sched.new().after(1000, function() return "ran" end)
    for _ = 1, 3 do collectgarbage(); sched.new() end
    assert(task:trigger() and task:get() == "ran")
  ]])
end)
