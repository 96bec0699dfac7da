local command = require "spec.support.command"
local support = require "spec.executor.support"

-- One job is busy on a worker, one is waiting there, and three have yet to start.
local IN_FLIGHT <const> = [[
  local sched = require "sched"
  local store = sched.shared "flight"
  for name, step in pairs { busy = sched.now, waiting = sched.sleep } do
    sched.submit(function()
      local _ <close> = setmetatable({}, { __close = function() print(name .. " cleaned up") end })
      store:incr "started"
      while true do step(3600) end
    end, { on = "worker" })
  end
  sched.after("1h", function() print "too late" end)
  sched.every_rate("1h", function() print "too late" end, { on = "home" })
  sched.new { workers = 1 }.after("1h", function() print "too late" end)
  while store:get "started" ~= 2 do sched.sleep "1ms" end
]]

local STUCK <const> = [[
  local sched, support = require "sched", require "spec.executor.support"
  sched.submit(support.stick, { name = "limpet", on = "worker" })
  support.await_stuck()
]]

local function assert_cleaned_up(result)
  assert.matches("busy cleaned up", result.stdout)
  assert.matches("waiting cleaned up", result.stdout)
  assert.not_matches("too late", result.stdout)
end

for program, lua in pairs { ["the command"] = false, ["plain Lua"] = true } do
  describe("with work in flight under " .. program, function()
    local function run(ending) return command.run(IN_FLIGHT .. ending, { lua = lua }) end

    it("a script that raises interrupts its jobs and fails", function()
      local result = run "error 'gave up'"
      assert.equal(1, result.status, result.stderr)
      assert.matches("gave up", result.stderr)
      assert_cleaned_up(result)
    end)

    it("os.exit ends the process with its status and its output", function()
      local result = run "io.write 'last words'; os.exit(7)"
      assert.same({ status = 7, stdout = "last words", stderr = "" }, result)
    end)

    it("os.exit that closes the state lets the jobs clean up", function()
      local result = run "os.exit(7, true)"
      assert.equal(7, result.status, result.stderr)
      assert_cleaned_up(result)
    end)

    for _, on in ipairs { "worker", "home" } do
      for _, close in ipairs { false, true } do
        -- Closing under a job joins no worker, which ThreadSanitizer reports as a leak.
        local spec = on == "home" and close and support.unless_under("tsan", it) or it
        spec(("os.exit(7, %s) works in a job with on = %q"):format(close, on), function()
          local result = run(([[
            sched.submit(function() io.write "last words"; os.exit(7, %s) end, { on = %q })
            sched.run()
          ]]):format(close, on))
          assert.equal(7, result.status, result.stderr)
          assert.matches("last words", result.stdout)
        end)
      end
    end
  end)
end

describe("a script that ends under plain Lua", function()
  it("interrupts its runs and drops its tasks", function()
    local result = command.run(IN_FLIGHT, { lua = true })
    assert.equal(0, result.status, result.stderr)
    assert_cleaned_up(result)
  end)

  it("is told about sched.run if it never waited", function()
    local result = command.run('require "sched".after("1h", print)', { lua = true })
    assert.equal(0, result.status)
    assert.matches("ended before 1 of its tasks ran; call sched.run()", result.stderr, 1, true)
  end)

  it("is quiet after sched.run", function()
    assert.same({ status = 0, stdout = "ran\ntrue\n", stderr = "" }, command.run([[
      local sched = require "sched"
      sched.after("1ms", function() print "ran" end)
      print(sched.run())
    ]], { lua = true }))
  end)

  it("gives a finalizer that uses sched too late an error", function()
    local result = command.run([[
      local sched
      LAST = setmetatable({}, { __gc = function() print(pcall(sched.submit, print)) end })
      sched = require "sched"
    ]], { lua = true })
    assert.equal(0, result.status, result.stderr)
    assert.matches("^false\t.*closing", result.stdout)
  end)
end)

describe("a worker stuck in a C call", function()
  it("is named, and cannot hold shutdown_now past the grace period", function()
    local result = command.run(STUCK .. [[
      sched.configure { grace = "20ms" }
      sched.shutdown_now()
      print(sched.await_termination(), sched.state(), sched.run())
    ]])
    assert.equal("false\tshutdown\tfalse\t1\n", result.stdout)
    assert.equal(1, support.count(result.stderr, 'task "limpet" did not stop when interrupted'))
    assert.equal(1, result.status)
  end)

  -- LeakSanitizer itself crashes when it examines the stuck thread.
  support.unless_under("asan", it)("is named, and cannot keep plain Lua from exiting", function()
    local result = command.run(STUCK, { lua = true })
    assert.matches('task "limpet" did not stop when interrupted', result.stderr)
    assert.equal(0, result.status)
  end)
end)
