local script = require "spec.support.script"

describe("a job's own task", function()
  it("is the script's handle when the job stores it", script.holds [[
    local seen, tasks = {}, {}
    for i = 1, 4 do tasks[i] = sched.submit(function(task) seen[task] = i end) end
    sched.all(tasks)
    for i, task in ipairs(tasks) do assert(seen[task] == i and placed(task) == "any") end
  ]])

  it("is the script's handle when the job's changes come home", script.holds [[
    local runs = {}
    local function count(task) runs[task] = (runs[task] or 0) + 1 end
    local task = sched.every_rate("1ms", count, { times = 3 })
    sched.run()
    assert(runs[task] == 3 and placed(task) == "pinned")
  ]])

  it("is the script's handle when the job returns or raises it", script.holds [[
    for _ = 1, 20 do
      local returns = sched.submit(function(task) return { task } end, { on = "worker" })
      local raises_it = sched.submit(function(task) error(task) end, { on = "worker" })
      assert(rawequal(returns:get()[1], returns))
      assert(rawequal(select(2, pcall(raises_it.get, raises_it)), raises_it))
    end
  ]])

  it("is the one that sched.tasks gives, if the call dropped it", script.holds [[
    local out, go = sched.channel(1), sched.channel(1)
    sched.submit(function(task) out:push(task); go:pop(); return {} end, { on = "worker" })
    local sent, listed = out:pop(), sched.tasks()[1]
    go:push(true)
    assert(rawequal(sent, listed) and sent:get() == listed:get())
  ]])
end)

describe("a task that sched.tasks finds in another state", function()
  it("gives its result", script.holds [[
    local ready, go = sched.channel(1), sched.channel(1)
    sched.submit(function()
      local n = 41
      local child = sched.submit(function() go:pop(); n = n + 1; return n end, { name = "child" })
      ready:push(true)
      child:wait()
    end, { on = "worker" })
    ready:pop()
    local child = sched.tasks()[2]
    go:push(true)
    assert(child:info().name == "child" and child:get() == 42)
  ]])
end)

describe("a rejected task whose handle the call dropped", function()
  it("is given to on_reject", script.holds [[
    local rejected
    sched.configure { max_pending = 1, on_reject = function(task) rejected = task end }
    local first <close> = sched.after(3600, print)
    sched.submit(print, { name = "second" })
    assert(rejected:info().name == "second" and rejected:state() == "cancelled")
  ]])
end)
