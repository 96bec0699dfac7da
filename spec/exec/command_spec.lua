local command = require "spec.support.command"
local script = require "spec.support.script"
local holds = script.holds

describe("sched.command", function()
  it("makes a job that logs the output, fails with the status and can be retried", function()
    local result = script.run [[sched.submit(sched.command { "sh", "-c", "echo hi; exit 3" },
      { name = "job", retry = { attempts = 2, delay = 0 } })]]
    assert.equal(1, result.status)
    assert.matches('task "job" says: hi\n.*failed %(attempt 1 of 2%): "sh" exited with status 3: hi', result.stderr)
    assert.matches("failed %(attempt 2 of 2%)", result.stderr)
  end)

  it("takes the options of exec, and returns its result", script.holds_in_both [[
    local job = sched.command({ "sh", "-c", "echo $A; exit 3" }, { env = { A = 1 }, check = false, output = false })
    assert(job().stdout == "1\n" and sched.submit(job):get().code == 3)
  ]])

  it("refuses bad arguments at once", holds [[
    raises("sched.command: the command must be a list", sched.command, "ls -l")
    raises('sched.command: unknown option "name"', sched.command, { "ls" }, { name = "x" })
  ]])

  it("keeps the arguments as they were at the call", holds [[
    local argv, options, tasks = { "sh", "-c", "echo $0$A" }, { env = {}, output = false }, {}
    for i = 1, 3 do
      argv[4], options.env.A = i, i
      tasks[i] = sched.submit(sched.command(argv, options))
    end
    sched.run()
    for i = 1, 3 do assert(tasks[i]:get().stdout == ("%d%d\n"):format(i, i) and placed(tasks[i]) == "any") end
  ]])

  it("does not start before the script waits, so that a crontab with a bad line runs nothing", holds [[
    for _ = 1, 100 do
      local task <close> = sched.submit(sched.command { "true" })
      assert(placed(task) == "undecided")
    end
  ]])

  it("names its task after the command line, unless that has a name", function()
    local result = command.run([[
      sched.cron("0 3 * * *", sched.command { "sh", "-c", "echo it's", "" })
      sched.every_rate("1h", sched.command { "backup.sh", 7 })
      sched.every_rate("1h", sched.command { "backup.sh" }, { name = "backup" })
    ]], { options = "check" })
    assert.matches("\nsh %-c 'echo it'\\''s' ''  .- any .*\nbackup.sh 7  .- any .*\nbackup  .- any ", result.stdout)
  end)

  it("is placed by what its output function does, wherever it is made or called", holds [[
    local counts, file = { { 0 }, { 0 }, { 0 }, { 0 } }, io.tmpfile()
    local function adds_to(count) return { output = function(n) count[1] = count[1] + n end } end
    local called, options, last = sched.command({ "seq", 3 }, adds_to(counts[2])), adds_to(counts[3]), counts[4]
    local pinned = {
      sched.submit(sched.command({ "seq", 3 }, adds_to(counts[1]))),
      sched.submit(function() called() end),
      sched.submit(function() sched.command({ "seq", 3 }, options)() end),
      sched.submit(function() sched.submit(sched.command({ "seq", 3 }, adds_to(last))) end),
    }
    local writes = sched.submit(sched.command({ "seq", 3 }, { output = function(n) file:write(n) end }))
    local plain = sched.submit(function() return sched.command({ "echo", "hi" }, { output = false })().stdout end)
    sched.run()
    for i, task in ipairs(pinned) do assert(counts[i][1] == 6 and placed(task) == "pinned", i) end
    assert(placed(writes) == "home" and file:seek "set" and file:read "a" == "123")
    assert(placed(plain) == "any" and plain:get() == "hi\n")
  ]])

  it("works under a live script, from a store, and on a worker by request", holds [[
    local count = 0
    sched.submit(sched.command({ "seq", 3 }, { output = function(n) count = count + n end })):get()
    assert(count == 6)
    local job = sched.command({ "echo", "hi" }, { output = false })
    assert(sched.submit(job, { on = "worker" }):get().stdout == "hi\n")
    sched.submit(function() sched.shared "s":set("job", job) end):get()
    assert(sched.shared "s":get "job"().stdout == "hi\n")
    local made = sched.submit(function() return sched.command({ "echo", "ho" }, { output = false }) end):get()
    assert(made().stdout == "ho\n")
  ]])

  it("is the same task after a reload if its command line is, wherever it stands", function()
    local result = script.passes [[
      local first = sched.shared "s":incr "loads" == 1
      for _, word in ipairs(first and { "a", "b" } or { "new", "b", "a" }) do
        sched.submit(sched.command { "sh", "-c", "echo $0 >>ran", word })
      end
      sched.sleep(0)
      eventually(function() return #sched.tasks() == 0 end)
      if first then signal "HUP"; sched.sleep(200) end
      assert(read "ran":find "^[ab]\n[ab]\nnew\n$", read "ran")
    ]]
    assert.matches("1 new, 0 removed, 2 already finished", result.stderr)
  end)
end)
