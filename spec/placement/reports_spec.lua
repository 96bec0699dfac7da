local script = require "spec.support.script"

describe("sched check", function()
  local function check(source)
    local result = script.run(source, { options = "check" })
    assert.equal(0, result.status, result.stderr)
    return result.stdout
  end

  it("says where each job runs and which variable put it there, and starts none", function()
    local report = check [[
      local file, count, config = io.tmpfile(), 0, { n = 1 }
      sched.submit(function() print("started", config.n) end, { name = "reader" })
      sched.every_rate(1, function() count = count + 1 end, { name = "counter" })
      sched.submit(function() file:write "x" end, { name = "logger" })
    ]]
    assert.matches("\nreader [^\n]* any ", report)
    assert.matches("\ncounter [^\n]* pinned [^\n]*'count'", report)
    assert.matches("\nlogger [^\n]* home [^\n]*'file', which is a file", report)
    assert.not_matches("started", report)
  end)

  it("applies the rules for a live script if its first wait is not run", function()
    local report = check [[
      local count = 0
      sched.submit(function() count = count + 1 end):get()
    ]]
    assert.matches("home [^\n]*'count'[^\n]*live", report)
  end)
end)

describe("a warning", function()
  it("names a job that is held up, the job ahead of it and their variable", function()
    local result = script.passes [[
      local count = 0
      sched.submit(function() count = count + 1; os.execute "sleep 1.3" end, { name = "slow" })
      sched.submit(function() count = count + 1 end, { name = "quick" })
      sched.run()
    ]]
    assert.matches('quick[^\n]*held up[^\n]*"slow"[^\n]*\'count\'', result.stderr)
  end)

  it("names a job that cannot start while the script is busy", function()
    script.passes [[
      local count = 0
      sched.submit(function() count = count + 1 end, { name = "starved" })
      local log = io.open "/dev/stderr"
      repeat os.execute "sleep 0.05"; log:seek "set"
      until log:read "a":find "starved[^\n]*script is busy"
    ]]
  end)
end)
