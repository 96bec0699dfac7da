local sched = require "sched"
local support = require "spec.executor.support".set_up(_ENV)

local SIZE <const> = sched.new().configure().workers

-- Returns a store, and a job that blocks off the CPU until `count` jobs are in it at once.
local function meeting(count)
  local store = support.store()
  return store, function()
    store:incr "arrived"
    while store:get "arrived" < count and not store:get "open" do os.execute "sleep 0.05" end
  end
end

local function finish(pool)
  pool.shutdown()
  assert.is_true(pool.await_termination(GUARD))
end

describe("a pool whose workers block", function()
  it("grows, whichever other settings have been given", function()
    local pool, _, meet = sched.new { on = "worker" }, meeting(SIZE + 6)
    pool.configure {}
    pool.configure { grace = 5 }
    for _ = 1, SIZE + 6 do pool.submit(meet) end
    finish(pool)
    assert.is_true(pool.stats().largest_workers >= SIZE + 6)
    assert.equal(SIZE, pool.configure().workers)
  end)

  it("gives periodic jobs that change their own variables a worker each", apart(function()
    local pool, store = sched.new(), support.store()
    local count, tasks, counters = pool.configure().workers + 6, {}, {}
    for i = 1, count do
      local counter = { runs = 0 }
      counters[i] = counter
      tasks[i] = pool.every_rate(0, "1ms", function()
        counter.runs = counter.runs + 1
        store:incr "arrived"
        while store:get "arrived" < count do os.execute "sleep 0.05" end
      end, { times = 3 })
    end
    assert(pool.run())
    for i = 1, count do
      assert.same({ "pinned", 3 }, { tasks[i]:info().placement, counters[i].runs })
    end
  end))

  it("keeps them off a worker that holds a periodic job", apart(function()
    local pool, store = sched.new(), support.store()
    local count, beats = pool.configure().workers + 4, 0
    local function block()
      store:incr "arrived"
      while not store:get "open" do os.execute "sleep 0.05" end
    end
    pool.every_rate(0, "5ms", function(task)
      beats = beats + 1
      if beats == 1 then store:set("beating", true) end
      if store:get "arrived" ~= count then return end
      store:set("open", true)
      task:cancel()
    end)
    pool.submit(function()
      repeat pool.sleep "1ms" until store:get "beating"
      for _ = 1, count do pool.submit(block, { on = "worker" }) end
    end, { on = "home" })
    assert(pool.run() and beats > 1)
  end))

  it("does not grow once workers is set, even to the default", function()
    local pool, store, meet = support.real { workers = SIZE }, meeting(math.huge)
    for _ = 1, SIZE + 1 do pool.submit(meet) end
    eventually(function() return (store:get "arrived" or 0) >= SIZE end)
    for _ = 1, 5 do support.linger() end
    store:set("open", true)
    finish(pool)
    assert.equal(SIZE, pool.stats().largest_workers)
  end)
end)
