local script = require "spec.support.script"

local holds, holds_in_both = script.holds, script.holds_in_both

describe("a channel", function()
  it("gives copies back in order, and says when it is empty, full or closed", holds_in_both [[
    local channel, sent = sched.channel(4), setmetatable({ n = 1 }, { kind = "point" })
    for _, value in ipairs { 1.5, false, "a\0b", sent } do assert(channel:push(value)) end
    sent.n = 2
    assert(#channel == 4 and select(2, channel:push(5, 0)) == "timeout")
    assert(channel:pop() == 1.5 and channel:pop() == false and channel:pop() == "a\0b")
    local copy = channel:pop()
    assert(copy.n == 1 and getmetatable(copy).kind == "point")
    assert(select(2, channel:pop "1ms") == "timeout")
    channel:push(("x"):rep(100000))
    assert(channel:close() and not channel:close())
    assert(#channel:pop() == 100000 and select(2, channel:pop()) == "closed")
  ]])

  it("refuses bad input, and keeps what it has", holds [[
    for _, capacity in ipairs { 0, -1, 1.5, "many", {} } do
      raises("sched.channel: the capacity must be a whole number", sched.channel, capacity)
    end
    local channel = sched.channel(math.huge)
    channel:push(1)
    raises("channel:push: the value must not be nil", channel.push, channel)
    raises("channel:push: .* cannot be shared", channel.push, channel, { io.stdout, coroutine.create(print) })
    raises("channel:pop: the timeout", channel.pop, channel, "soon")
    do local _ <close> = channel end
    raises("channel:push: the channel is closed", channel.push, channel, 2)
    assert(#channel == 1 and channel:pop() == 1)
  ]])

  it("joins jobs on different workers, which it does not keep from leaving", holds_in_both [[
    local numbers, squares, tasks = sched.channel(2), sched.channel(), {}
    for i = 1, 3 do
      tasks[i] = sched.submit(function()
        meet(3)
        for item in numbers:each() do item.n = item.n ^ 2; squares:push(item) end
      end)
    end
    sched.submit(function()
      for n = 1, 200 do numbers:push { n = n } end
      numbers:close()
    end)
    assert(sched.run())
    squares:close()
    local sum = 0
    for item in squares:each() do sum = sum + item.n end
    assert(sum == 2686700 and placed(tasks[1]) == "any")
  ]])

  it("carries channels and tasks, and keeps their identity", holds_in_both [[
    local requests, reply = sched.channel(), sched.channel()
    local task = sched.submit(function() return 7 end)
    sched.submit(function() local request = requests:pop(); request.reply:push(request) end)
    requests:push { reply = reply, task = task }
    local answer = reply:pop()
    assert(rawequal(answer.reply, reply) and answer.task == task and answer.task:get() == 7)
    sched.run()
    reply:push { reply, task }
  ]])

  it("counts as a wait for placement, however a job comes by it", holds_in_both [[
    local channel, store, config = sched.channel(), sched.shared "channels", {}
    local next_value = channel:each()
    store:set("one", channel)
    for round, pop in ipairs {
      function() channel:pop() end,
      function() next_value() end,
      function() channel:each()() end,
      function() store:get("one"):pop() end,
    } do
      local task = sched.submit(function() store:incr "started"; pop(); return config.round end)
      eventually(function() return store:get "started" == round end)
      config.round = round
      channel:push(true)
      assert(task:get() == round, round)
    end
  ]])

  it("serves waiters in the order that they came", holds [[
    local pool, got = sched.new { clock = "virtual" }, {}
    local empty, full = pool.channel(), pool.channel(1)
    full:push(0)
    for i = 1, 4 do
      pool.after(i, function() got[i] = empty:pop() end)
      pool.after(i, function() full:push(i) end)
    end
    pool.advance(5)
    for i = 1, 4 do empty:push(i) end
    assert(select(2, empty:pop(0)) == "timeout", "a latecomer took a waiter's value")
    for i = 0, 4 do assert(full:pop() == i) end
    pool.run()
    assert(table.concat(got) == "1234")
  ]])

  it("times out on the virtual clock, in the script and in a job", holds [[
    local pool = sched.new { clock = "virtual" }
    local channel = pool.channel()
    assert(select(2, channel:pop "1h") == "timeout" and pool.now() == 3600)
    pool.after(60, function() channel:push "late" end)
    local task = pool.submit(function() return select(2, channel:pop(59)), channel:pop(2) end)
    assert(table.concat({ task:get() }, " ") == "timeout late" and pool.now() == 3660)
  ]])

  it("loses no value to a pop that is cancelled as its turn comes", holds [[
    local pool = sched.new { clock = "virtual" }
    local channel = pool.channel()
    local first = pool.submit(function() return channel:pop() end)
    local second = pool.submit(function() return channel:pop() end)
    pool.advance(0)
    channel:push "a"
    first:cancel(true)
    channel:close()
    assert(second:get() == "a" and #channel == 0)
  ]])

  it("takes nothing from a push that is cancelled, or closed on", holds [[
    local pool = sched.new { clock = "virtual" }
    local channel, tasks = pool.channel(1), {}
    channel:push(0)
    for i = 1, 3 do tasks[i] = pool.submit(function() channel:push(i) end) end
    pool.advance(0)
    assert(channel:pop() == 0)
    tasks[1]:cancel(true)
    tasks[2]:get()
    channel:close()
    raises("the channel is closed", tasks[3].get, tasks[3])
    assert(channel:pop() == 2 and select(2, channel:pop()) == "closed")
  ]])

  it("keeps a value that a job has no memory for", holds [[
    sched.configure { memory_limit = 1 << 20 }
    local channel = sched.channel()
    channel:push { ("x"):rep(2 << 20) }
    local task = sched.submit(function() channel:pop() end)
    sched.run()
    raises("memory", task.get, task)
    assert(#channel:pop()[1] == 2 << 20)
  ]])

  it("is waited for again after a timeout and a retry", holds_in_both [[
    local channel = sched.channel()
    sched.configure { after_run = function(_, why) if why then channel:push(why.kind) end end }
    local task = sched.submit(function() return channel:pop() end,
      { timeout = "20ms", retry = { attempts = 1000, delay = 0 } })
    sched.run()
    assert(task:get() == "timeout")
  ]])

  it("can be waited for where a job cannot yield", holds_in_both [[
    local channel = sched.channel()
    local task = sched.submit(function() return coroutine.wrap(function() return channel:pop() end)() end)
    sched.after("5ms", function() channel:push "here" end)
    sched.run()
    assert(task:get() == "here")
  ]])

  it("holds up neither shutdown_now nor a closing state", holds([[
    local channel, started = sched.channel(), sched.channel()
    local function consume() started:push(true); channel:pop() end
    local pool = sched.new()
    local task = pool.submit(consume, { on = "worker" })
    sched.submit(consume, { on = "worker" })
    sched.submit(consume, { on = "home" })
    for _ = 1, 3 do started:pop() end
    pool.shutdown_now()
    assert(pool.await_termination() and task:state() == "cancelled")
  ]], { lua = true }))
end)
