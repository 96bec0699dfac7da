local passes = require "spec.support.script".passes

-- Sizes are such that a cost that grew as the square would run into the hang guard.
describe("large captures", function()
  it("stay at home past the size limit, and are refused a worker #slow", function()
    passes [[
      local blob = { text = ("x"):rep(1 << 20):rep(257) }
      local function job() return #blob.text end
      raises("'blob.text', which is too large", sched.submit, job, { on = "worker" })
      local task = sched.submit(job)
      assert(sched.run() and task:get() == 257 << 20 and placed(task) == "home")
    ]]
  end)

  it("may be a list a million deep, there and back #slow", function()
    passes [[
      local list
      for _ = 1, 1000000 do list = { list } end
      local task = sched.submit(function()
        local copy, node = nil, list
        while node do copy, node = { copy }, node[1] end
        return copy, sched.worker()
      end)
      assert(sched.run())
      local depth, node, worker = 0, task:get()
      while node do depth, node = depth + 1, node[1] end
      assert(depth == 1000000 and worker)
    ]]
  end)

  it("may be a long chain of functions", function()
    passes [[
      local f = function() return true end
      for _ = 1, 100000 do local g = f; f = function() return g() end end
      local task = sched.submit(function() return f() and sched.worker() end)
      assert(sched.run() and task:get())
    ]]
  end)

  it("are copied once for many jobs", function()
    passes [[
      local rows, results = {}, {}
      for i = 1, 50000 do rows[i] = { id = i } end
      for i = 1, #rows do
        sched.submit(function() assert(rows[i].id == i) end)
        sched.submit(function() results[i] = rows[i].id end)
      end
      assert(sched.run() and #results == #rows)
    ]]
  end)

  it("are copied once for many jobs while the script is live", function()
    passes [[
      local rows, tasks = {}, {}
      for i = 1, 50000 do rows[i] = { id = i } end
      for i = 1, #rows do tasks[i] = sched.submit(function() return rows[i].id end) end
      for i, task in ipairs(tasks) do assert(task:get() == i) end
    ]]
  end)
end)
