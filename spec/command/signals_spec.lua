local command = require "spec.support.command"

local PRELUDE <const> = command.SIGNAL .. [[
  local function await_shutdown() while sched.state() == "running" do sched.sleep "1ms" end end
  local function spin() while true do sched.now() end end
  local function farewell()
    return setmetatable({}, { __close = function() print "cleaned up" end })
  end
  -- Starts the job on a worker once the script has ended or is waiting.
  local function later(job)
    sched.submit(function() sched.submit(job, { on = "worker" }) end, { on = "home" })
  end
]]

local function run(source, options)
  return command.run(PRELUDE .. source, { options = options })
end

local function clean_exit(stdout)
  return { status = 0, stdout = stdout, stderr = "" }
end

describe("a first signal", function()
  for _, name in ipairs { "INT", "TERM" } do
    it("SIG" .. name .. " lets runs finish, starts nothing new, and is a clean exit", function()
      assert.same(clean_exit "false\nfinished\n", run(([[
        sched.after("1h", function() print "one-shot" end)
        sched.new().every_rate("1h", function() print "periodic" end)
        later(function()
          signal %q
          await_shutdown()
          print((pcall(sched.submit, print)))
          sched.sleep "10ms"
          print "finished"
        end)
      ]]):format(name)))
    end)
  end

  it("ends a one-shot that schedules itself again, as it does a repeating task", function()
    assert.same(clean_exit "cancelled\n", run [[
      local function tick()
        signal "TERM"
        await_shutdown()
        print(sched.after("1h", tick):state())
      end
      sched.submit(tick)
    ]])
  end)

  it("is one request with another that follows within 100 ms", function()
    local result = run [[
      local began = sched.now()
      later(function()
        signal "TERM"
        await_shutdown()
        signal "TERM"
        sched.sleep "20ms"
        print "finished"
      end)
      sched.run()
      if sched.now() - began >= 0.1 then print "too slow" end
    ]]
    if result.stdout:find "too slow" then return pending "the machine is too busy to send them in time" end
    assert.same(clean_exit "finished\n", result)
  end)

  it("lets a script go on from sched.run", function()
    assert.same(clean_exit "true\tterminated\n", run [[
      sched.every_rate("1h", print)
      later(function() signal() end)
      print(sched.run(), sched.state())
    ]])
  end)

  for doing, statement in pairs { sleeping = "sched.sleep '1h'", busy = "spin()" } do
    it("ends a script that is " .. doing .. ", and lets it clean up", function()
      assert.same(clean_exit "cleaned up\n", run(([[
        local _ <close> = farewell()
        sched.submit(function() signal() end, { on = "worker" })
        %s
      ]]):format(statement)))
    end)
  end

  it("ends a loading script that is blocked in a queue call", function()
    local result = run [[
      local queue = sched.queue "jobs.db"
      local locker <close> = io.popen("sqlite3 -init /dev/null jobs.db", "w")
      locker:write ".timeout 60000\nBEGIN IMMEDIATE;\n.shell touch locked\n":flush()
      repeat until os.execute "test -e locked"
      local _ <close> = farewell()
      sched.after("20ms", function() signal() end, { on = "worker" })
      print(pcall(queue.submit, queue, "mail"))
    ]]
    assert.same({ 0, "cleaned up\n" }, { result.status, result.stdout }, result.stderr)
  end)

  it("does not hide a failure that nobody collected", function()
    assert.equal(1, run [[
      sched.submit(error):wait()
      sched.every_rate("1h", print)
      later(function() signal() end)
    ]].status)
  end)
end)

describe("runs that go on after a signal", function()
  local function assert_interrupted(result)
    assert.same({ 1, "cleaned up\n" }, { result.status, result.stdout })
    assert.matches("interrupting the runs that are still in progress", result.stderr)
  end

  it("are interrupted by a second one", function()
    assert_interrupted(run([[
      later(function()
        local _ <close> = farewell()
        signal "TERM"
        await_shutdown()
        sched.sleep "100ms"
        signal "INT"
        spin()
      end)
    ]], "--grace 1h"))
  end)

  for _, on in ipairs { "worker", "home" } do
    it(("with on = %q are interrupted when the grace period ends"):format(on), function()
      assert_interrupted(run(([[
        sched.submit(function()
          sched.submit(function()
            local _ <close> = farewell()
            signal()
            spin()
          end, { on = %q })
        end, { on = "home" })
      ]]):format(on), "--grace 20ms"))
    end)
  end

  it("are named and left behind if they are stuck in a C call", function()
    local result = run([[
      local support = require "spec.executor.support"
      sched.submit(support.stick, { name = "limpet", on = "worker" })
      support.await_stuck()
      print "kept"
      later(function() signal() end)
    ]], "--grace 20ms")
    assert.same({ 1, "kept\n" }, { result.status, result.stdout })
    assert.matches('task "limpet" did not stop when interrupted', result.stderr)
  end)
end)

describe("a signal after a hook has resumed a coroutine", function()
  for name, resume in pairs {
    wrap = "coroutine.wrap(coroutine.yield)()",
    resume = "coroutine.resume(coroutine.create(error))",
  } do
    it("with " .. name .. " still interrupts the script", function()
      assert.same(clean_exit "cleaned up\n", run(([[
        local hooked
        sched.configure { after_run = function() %s hooked = true end }
        sched.submit(function() end)
        repeat sched.sleep "1ms" until hooked
        local _ <close> = farewell()
        signal()
        spin()
      ]]):format(resume), "--grace 1h"))
    end)
  end
end)

describe("a signal during a hook", function()
  for name, work in pairs {
    ["resumes a coroutine"] = "coroutine.wrap(function() end)()",
    ["waits"] = 'sched.sleep "1ms"',
    ["runs a program"] = 'assert(os.execute "true")',
  } do
    it("that " .. name .. " lets it finish, and then interrupts the script", function()
      assert.same(clean_exit "finished\ncleaned up\n", run(([[
        sched.configure { after_run = function()
          signal()
          repeat until sched.state() ~= "running"
          %s
          print "finished"
        end }
        local _ <close> = farewell()
        sched.submit(function() end)
        sched.sleep "1h"
      ]]):format(work), "--grace 1h"))
    end)
  end
end)

describe("a run that a second signal interrupts", function()
  it("is logged, and reaches after_run as cancelled", function()
    local result = run([[
      sched.configure {
        after_run = function(task, why) print(task:info().name, why and why.kind) end,
        on_failure = function() print "failure" end,
      }
      sched.submit(function()
        signal()
        await_shutdown()
        sched.sleep "150ms"
        signal()
        sched.sleep "1h"
      end, { name = "victim", on = "home" })
    ]], "--grace 1h")
    assert.same({ 1, "victim\tcancelled\n" }, { result.status, result.stdout })
    assert.matches('warning: task "victim" was interrupted', result.stderr)
  end)
end)
