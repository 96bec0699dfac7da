local script = require "spec.support.script"

local holds, holds_in_both = script.holds, script.holds_in_both

describe("task:on_done", function()
  it("calls its functions in order, however the task ended", holds_in_both [[
    local seen = {}
    local function note(task) seen[task] = (seen[task] or "") .. task:state() end
    local done = sched.submit(function() return 1 end):on_done(note)
    done:on_done(function(task) seen[task] = seen[task] .. task:get() end)
    local failed = sched.submit(error, { retry = { attempts = 2, delay = 0 } }):on_done(note)
    local periodic = sched.every_rate("1ms", function() end, { times = 3 }):on_done(note)
    local cancelled = sched.after("1h", print):on_done(note)
    cancelled:cancel()
    assert(not next(seen))
    sched.run()
    assert(seen[done] == "done1" and seen[failed] == "failed" and seen[periodic] == "done")
    assert(seen[cancelled] == "cancelled" and not pcall(failed.get, failed))
    raises("task:on_done: the argument must be a function", done.on_done, done)
  ]])

  it("calls one for a task that has ended at the next poll, which sched.fd asks for", holds_in_both [[
    local task, calls = sched.submit(function() end), 0
    sched.run()
    local function again() calls = calls + 1; if calls == 1 then task:on_done(again) end end
    task:on_done(again)
    assert(calls == 0 and #require "socket".select({ { getfd = sched.fd } }, nil, 60) == 1)
    while calls < 2 do sched.poll() end
    sched.shutdown()
    sched.await_termination()
    task:on_done(again)
    assert(calls == 3)
  ]])

  it("logs an error, and goes on to the next function", function()
    assert.matches("the on_done hook failed: jobs.lua:2: oops", script.passes([[local reached
      sched.submit(print):on_done(function() error "oops" end):on_done(function() reached = true end)
      assert(sched.run() and reached)]]).stderr)
  end)

  it("is called for what a shutdown cancels, and with no handle kept", holds [[
    local states = sched.channel()
    sched.after("1h", print):on_done(function(task) states:push(task:state()) end)
    collectgarbage()
    sched.shutdown_now()
    assert(states:pop() == "cancelled")
  ]])

  it("shares its captures and the task's result as one state would", holds_in_both [[
    local count, original, late, same = 0, { n = 0 }, 0, nil
    for _ = 1, 50 do
      sched.submit(function() count = count + 1 end):on_done(function() count = count + 1 end)
    end
    sched.submit(function() return original end):on_done(function(task)
      same = task:get() == original
      task:get().n = 1
    end)
    sched.submit(function() eventually(function() return original.n == 1 end) end)
    sched.submit(function()
      sched.submit(function() return 2 end):on_done(function(task) late = late + task:get() end)
    end)
    local free = sched.submit(function() return { 1 } end):on_done(function(task) task:get()[1] = 2 end)
    assert(sched.run() and count == 100 and same and late == 2)
    assert(free:get()[1] == 2 and placed(free) == "any")
  ]])

  it("finds the stores that its task has made", holds_in_both [[
    local squares, seen = {}, 0
    for _, wait in ipairs { sched.run, function() eventually(function() return seen == 16 end) end } do
      for i = seen + 1, seen + 8 do
        sched.submit(function() squares[i] = i * i end):on_done(function()
          if squares[i] == i * i then seen = seen + 1 end
        end)
      end
      wait()
    end
  ]])

  it("runs on the worker that called it, for a job that was sent there", holds [[
    local same
    sched.submit(function()
      local worker = assert(sched.worker())
      sched.after("2ms", function() return 1 end):on_done(function(task)
        same = task:get() == 1 and sched.worker() == worker
      end)
    end, { on = "worker" })
    assert(sched.run() and same)
  ]])

  -- The job ends only once the loop has shown that it is not blocked.
  local JOB <const> = [[
    local gate, answer = sched.channel(), nil
    local task = sched.submit(function() return gate:pop() * 7 end, { on = "worker" })
    sched.every_rate("1h", print)
  ]]

  it("brings a result to a luv loop", holds(JOB .. [[
    local uv = require "luv"
    local watcher, timer = uv.new_poll(sched.fd()), uv.new_timer()
    task:on_done(function() answer = task:get(); watcher:close() end)
    watcher:start("r", function() sched.poll() end)
    timer:start(5, 0, function() gate:push(6); timer:close() end)
    uv.run()
    assert(answer == 42)
  ]], { lua = true }))

  it("brings a result to a cqueues loop", holds(JOB .. [[
    local cqueues = require "cqueues"
    local loop = cqueues.new()
    task:on_done(function() answer = task:get() end)
    loop:wrap(function()
      repeat cqueues.poll { pollfd = sched.fd(), events = "r" }; sched.poll() until answer
    end)
    loop:wrap(function() cqueues.sleep(0.005); gate:push(6) end)
    assert(loop:loop() and answer == 42)
  ]], { lua = true }))
end)
