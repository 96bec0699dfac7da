local command = require "spec.support.command"

describe("the exit status", function()
  for promise, source in pairs {
    ["0 when a failure was collected"] = "local t = sched.submit(error) pcall(t.get, t)",
    ["0 when a periodic task went on after errors"] =
      "sched.every_rate('1ms', error, { times = 2 })",
    ["0 when a task was cancelled"] = "sched.after('1h', error):cancel()",
    ["0 after shutdown"] = "sched.every_rate('1h', error) sched.shutdown()",
    ["0 after shutdown_now"] = "sched.after('1h', error) sched.shutdown_now()",
    ["1 when the script raises"] = "sched.after('1h', print) error {}",
    ["1 when a failure was not collected"] = "sched.submit(error)",
    ["1 when a failure was only waited for"] = "sched.submit(error):wait()",
    ["1 when a run timed out"] =
      "sched.submit(function() sched.sleep '1h' end, { timeout = '1ms' })",
    ["1 when an error stopped a periodic task"] =
      "sched.every_rate('1ms', error, { on_error = 'stop' })",
    ["1 for a failure on a scheduler that is gone"] =
      "sched.new().submit(error):wait() collectgarbage() collectgarbage() sched.new()",
    ["9 when the script says so"] = "sched.submit(error):wait() os.exit(9)",
  } do
    it("is " .. promise, function()
      local result = command.run(source)
      assert.equal(tonumber(promise:match "%d"), result.status, result.stderr)
    end)
  end

  it("waits for the other tasks after a failure", function()
    local result = command.run [[
      sched.submit(error):wait()
      sched.after("1ms", function() print "on" end)
    ]]
    assert.same({ 1, "on\n" }, { result.status, result.stdout })
  end)
end)

describe("a mistake gives one clear line and status 1:", function()
  local function assert_complains(message, result)
    assert.same({ 1, "" }, { result.status, result.stdout })
    assert.matches("^sched: [^\n]*\n$", result.stderr)
    assert.matches(message, result.stderr, 1, true)
  end

  it("a missing script", function()
    assert_complains("cannot open no-such-jobs.lua", command.raw { "no-such-jobs.lua" })
  end)

  it("a folder for a script", function()
    assert_complains("cannot read spec", command.raw { "spec" })
  end)

  it("a syntax error, before anything runs", function()
    assert_complains("jobs.lua:2: unexpected symbol", command.run "print 'ran'\nx = = 1")
    assert_complains("(command line):1:", command.raw { "-e", "x = = 1" })
  end)

  it("a bad duration", function()
    assert_complains('jobs.lua:2: sched.after: the delay "5 parsecs" is not a duration',
      command.run "sched.every_rate('1h', print)\nsched.after('5 parsecs', print)")
  end)

  it("swapped arguments", function()
    assert_complains("jobs.lua:1: sched.every_rate: the period comes first, then the function",
      command.run "sched.every_rate(function() end, '1s')")
  end)
end)

describe("an error inside one of the script's functions", function()
  it("comes with a traceback", function()
    local result = command.run "local function set_up() error 'bad' end\nset_up()"
    assert.matches("^sched: jobs.lua:1: bad\nstack traceback:.*jobs.lua:2: in main chunk\n$",
      result.stderr)
  end)
end)
