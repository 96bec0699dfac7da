local command = require "spec.support.command"

local function run(source, ...) return command.run(source, { options = "run", args = { ... } }) end

local OTHERS <const> = [[
  sched.submit(function() print "at once" end)
  sched.submit(function() print "on a worker" end, { on = "worker" })
  sched.every_rate("1ms", function() print "often" end, { name = "often" })
]]

describe("sched run", function()
  for kind, call in pairs {
    cron = 'sched.cron("0 3 * * *", ', every_rate = 'sched.every_rate(0, "1ms", ', submit = "sched.submit(",
    after = 'sched.after("1h", ', ["another scheduler's"] = 'sched.new().every_delay("1h", ',
  } do
    it("runs one task once, and no other: " .. kind, function()
      local job = 'function() sched.sleep "5ms" print(arg[1]) end, { name = "it" }):pause()'
      assert.same({ status = 0, stdout = "word\n", stderr = "" }, run(OTHERS .. call .. job, "it", "word"))
    end)
  end

  it("exits with 1 once the last attempt has failed, after the hooks", function()
    local result = run([[
      sched.configure { on_failure = function() print "hook" end }
      sched.cron("@daily", sched.command { "false" }, { retry = { attempts = 2, delay = 0 } })]], "false")
    assert.same({ 1, "hook\n" }, { result.status, result.stdout })
    assert.matches('attempt 2 of 2.*\nsched: task "false" failed\n$', result.stderr)
  end)

  it("exits with 0 if a retry succeeds", function()
    assert.equal(0, run([[sched.cron("@daily", function(task) assert(task:info().attempt == 2) end,
      { name = "it", retry = { attempts = 2, delay = 0 } })]], "it").status)
  end)

  it("lets the run use other tasks, and leaves none waiting", function()
    assert.same({ status = 0, stdout = "7\nchild\n", stderr = "" }, run([[
      sched.every_rate("1h", function()
        print(sched.submit(function() return 7 end):get())
        sched.after("1h", print)
        sched.every_rate("1h", print)
        sched.submit(function() print "child" end)
      end, { name = "it" })]], "it"))
  end)

  for _, wait in ipairs { "sched.run()", "sched.sleep(0)", "sched.exec { 'true' }", "task:get()", "sched.poll()" } do
    it("ends the script at " .. wait .. ", with its variables open for the run", function()
      assert.same({ status = 0, stdout = "file\n", stderr = "" }, run(OTHERS .. [[
        local file <close> = io.tmpfile()
        local task <close> = sched.every_rate("1h", function() print(io.type(file)) end, { name = "it" })
      ]] .. wait .. " print 'went on'", "it"))
    end)
  end

  it("stops the run's program at the first signal", function()
    local result = run([[sched.cron("@daily", sched.command { "sh", "-c", "kill $PPID; exec sleep 200" },
      { name = "it" })]], "it")
    assert.equal(1, result.status)
    assert.matches('sched: task "it" was interrupted\n$', result.stderr)
  end)

  for message, source in pairs {
    ['declares no task named "it"'] = "",
    ['several tasks are named "it"'] = 'for _ = 1, 2 do sched.submit(print, { name = "it" }) end',
    ['"it" is a queue\'s handler'] = 'sched.queue("jobs.db"):handle("it", print)',
    ["broken"] = 'sched.submit(print, { name = "it" }) error "broken"',
  } do
    it("runs nothing, and says: " .. message, function()
      local result = run(OTHERS .. source, "it")
      assert.same({ 1, "" }, { result.status, result.stdout })
      assert.matches(message, result.stderr, 1, true)
    end)
  end

  it("needs a name, and takes no option of a host", function()
    assert.equal(2, run("").status)
    assert.equal(2, command.run("", { options = "--state state.db run", args = { "it" } }).status)
  end)
end)
